"""Learners turn aggregates into models. They do no I/O, and see nothing that a bank has not released."""
