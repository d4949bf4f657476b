"""gRPC for every service: servers, channels, tokens, and errors as statuses."""
