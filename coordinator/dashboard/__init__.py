"""The web pages that the coordinator serves behind its login."""
