"""A whole consortium on one machine, made of the real coordinator, participants and gate."""
