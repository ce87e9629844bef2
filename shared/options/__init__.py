"""What can be set for a run, and which settings go together."""
