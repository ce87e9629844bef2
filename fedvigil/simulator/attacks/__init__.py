"""What a simulated dishonest bank does. Only the simulator imports this: the participant service holds no attack."""
