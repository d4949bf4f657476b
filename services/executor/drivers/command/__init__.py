"""The command driver, which starts a batch job or a server afresh for each trial."""
