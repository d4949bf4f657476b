"""The extractor: GC logs in, stored events and a summary out."""
