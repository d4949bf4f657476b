"""Gets flags into a JVM on this host, and reads what it says of itself."""
