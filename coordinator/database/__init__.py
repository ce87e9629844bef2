"""The coordinator's only state: its tables, their migrations, and transactions on them."""
