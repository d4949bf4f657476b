"""Everything that is particular to the HotSpot JVM."""
