"""The audit log: writing it, reading it and checking it."""
