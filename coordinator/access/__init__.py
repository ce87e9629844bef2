"""Who may call the coordinator, and as what."""
