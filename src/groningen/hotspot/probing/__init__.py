"""Starts JVMs on this host to ask about their flags, and reads what they log of themselves."""
