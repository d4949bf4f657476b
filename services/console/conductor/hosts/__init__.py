"""Finds an executor for a group, and a host for each of its blocks."""
