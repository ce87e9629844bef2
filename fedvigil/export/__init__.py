"""Models, with their preprocessing, for other runtimes."""
