"""The `groningen` command. Modules import heavy libraries only once a command runs."""
