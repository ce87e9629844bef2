"""Turn a round's untrusted readings into one aggregate, and say how unusual each bank was. Start at `combine`."""
