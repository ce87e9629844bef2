"""How a bank computes each query. Queries see raw records, and hand their results to the gate alone."""
