"""Searches for better settings, and confirms the best of them."""
