"""Replaces secrets with a mask in everything that Groningen shows, logs or sends."""
