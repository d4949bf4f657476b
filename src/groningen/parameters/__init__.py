"""The parameters that a search varies, and how a candidate becomes a `LaunchSpec`."""
