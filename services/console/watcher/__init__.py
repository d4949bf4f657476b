"""Runs watches: `procedure` decides each step from a watch's record, and `watcher` performs it."""
