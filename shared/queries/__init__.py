"""The queries as data. How a bank computes each one is in `participant.queries`."""
