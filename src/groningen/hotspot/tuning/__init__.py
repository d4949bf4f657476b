"""HotSpot's tunable flags: how they fit one JVM, and how a candidate is written as flags."""
