"""Banks train one fraud model together without sharing a record."""
