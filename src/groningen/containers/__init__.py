"""Describes Kubernetes workloads and their containers, without calling a cluster."""
