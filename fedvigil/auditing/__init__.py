"""An auditor at a terminal. The checks themselves are in `coordinator.audit`."""
