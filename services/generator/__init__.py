"""The generator: knows which flags can be tuned on a JVM, and writes candidates as flags."""
