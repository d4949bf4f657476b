"""Keeps secrets out of all that leaves Groningen."""
