"""Generated from `protos/groningen/v1` by `make protos`."""
