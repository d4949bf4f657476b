"""Finds the Java method that became slower, as Shahedi and others do (arXiv 2411.17548)."""
