"""Running the two services from a home folder: settings, keys, logs, backups."""
