"""`groningen launch`, and the files that it shares with the executor. Keep its imports few."""
