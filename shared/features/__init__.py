"""The features that a recipe makes from a log. Each is a formula in `formulas/` and a line in `registry.py`."""
