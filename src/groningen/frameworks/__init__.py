"""Frameworks that launch a program's JVMs themselves, each described by one TOML file."""
