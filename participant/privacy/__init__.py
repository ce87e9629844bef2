"""All that stands between a bank's records and the outside: clipping, noise, the ledger and the policy."""
