"""The commands. Each imports its heavy modules only when it runs, so that --help is quick."""
