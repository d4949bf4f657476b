"""Reads a server's own metrics from its page, Prometheus, a command or the load's output."""
