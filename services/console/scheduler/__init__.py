"""Assigns waiting blocks to hosts, in the clusters whose leases this console holds."""
