"""Checks a configuration, and names each field that is at fault."""
