"""Reads what a subject prints, to tell whether two runs did the same work."""
