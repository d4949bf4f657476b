"""Decides which host each block runs on. The scheduler and the simulator share this code."""
