"""Turns records into English and tables, which the terminal, the pages and the reports share."""
