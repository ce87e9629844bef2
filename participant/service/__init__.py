"""A bank's participant as a long-running service: its settings, identity, approvals, models and local API."""
