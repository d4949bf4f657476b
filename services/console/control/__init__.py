"""The Control API."""
