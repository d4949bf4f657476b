"""The extractor service, which parses GC logs and stores their events and a summary."""
