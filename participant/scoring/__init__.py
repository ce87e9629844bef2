"""Scores, alerts and reasons, worked out inside the bank."""
