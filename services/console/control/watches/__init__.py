"""Implements the part of the Control API that creates, changes and reads watches."""
