"""Runs child processes that can't outlive Groningen, even if it is killed with SIGKILL."""
