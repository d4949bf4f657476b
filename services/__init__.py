"""The six services. They call each other over gRPC and never import each other."""
