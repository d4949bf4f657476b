"""Records in words, the same on a terminal, on a page and in a report."""
