"""Child processes that can't outlive us, even if we are killed with SIGKILL."""
