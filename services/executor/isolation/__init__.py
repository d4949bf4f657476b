"""Limits each trial to its CPUs and memory, and keeps trials from disturbing each other."""
