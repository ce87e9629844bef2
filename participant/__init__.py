"""The service that runs inside a bank, beside its records."""
