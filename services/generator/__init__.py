"""The generator: builds search spaces, and turns candidates into launch settings."""
