"""The built-in load: HTTP requests at a fixed rate, each timed from when it was due."""
