"""JVM flags and candidates as plain values."""
