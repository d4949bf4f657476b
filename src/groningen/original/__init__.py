"""The schema of the original Groningen's configuration files. Generated."""
