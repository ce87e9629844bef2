"""The life of a run: submission, rounds, releases and versions."""
