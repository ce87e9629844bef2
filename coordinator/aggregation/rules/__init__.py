"""The aggregation rules. A new one is a function from `Panel` to `Blend`, and a line in `shared.options.registry`."""
