"""Compares two arms, such as two releases of a program."""
