"""The console: the Control API, and the conductor that advances pipelines."""
