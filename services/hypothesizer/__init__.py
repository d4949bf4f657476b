"""The hypothesizer: scores trials, and breeds the next candidates with DEAP."""
