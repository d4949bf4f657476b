"""Holds the gRPC code that all services share: servers, channels, tokens and error statuses."""
