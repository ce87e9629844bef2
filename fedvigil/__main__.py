from fedvigil.cli.main import main

main()
