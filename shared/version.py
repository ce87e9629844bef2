"""The versions that the two sides compare and the audit log records."""

__version__ = "0.1.0"

PROTOCOL = 1
