"""`fedvigil demo`."""

import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from fedvigil.cli.progress import describe, show_round


def demo(out: Annotated[Path, Option(metavar="DIR", help="Where everything goes.")] = Path("fedvigil-demo")) -> None:
    """Watch five banks train a model on generated data, while one of them poisons it."""
    from fedvigil.simulator.demo import run_demo

    result, trial = run_demo(out, partial(print, file=sys.stderr), show_round)
    caught = ", ".join(bank.bank for bank in result.run.banks if bank.flagged) or "nobody"
    # `make demo` does not put the command on the PATH.
    program = shlex.quote(sys.argv[0]) if Path(sys.argv[0]).name == "fedvigil" else "fedvigil"
    folder, database = shlex.quote(str(out)), shlex.quote(str(out / result.database.name))
    print(
        f"""
{describe(result.run)}

Detection on {trial.accounts:,} accounts that no bank had, of which {trial.launderers:,} launder money
  average precision  {trial.average_precision:.3f} (guessing gives {trial.launderers / trial.accounts:.3f})
  ROC AUC            {trial.roc_auc:.3f}
  top 1% of scores   {trial.top_precision:.0%} are launderers

Poisoner: {", ".join(result.attackers)}. Caught: {caught}.

The model is {out / result.model.name}. To look at the audit log:
  {program} audit dashboard {folder}
  {program} audit log {database} --table contributions
  {program} audit verify {database}"""
    )
