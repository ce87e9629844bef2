"""What the coordinator and the participants both need. Nothing here does I/O."""
