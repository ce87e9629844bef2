"""A bank's side of FedAvg: local epochs, rebalancing, and sparse updates."""
