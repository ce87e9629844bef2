"""The service that schedules rounds, aggregates releases and keeps the audit log."""
