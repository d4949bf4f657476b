"""Sets up Groningen's own traces, metrics and logs."""
