"""Holding a suspicious version until a human decides."""
