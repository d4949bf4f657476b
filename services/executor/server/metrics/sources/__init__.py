"""One module for each source of a server's own metrics, listed in `config/metric_sources.py`.

Each has `check`, which adds a metric's mistakes to `found`, and a `Reader` class. Checking a
configuration imports these modules, so they use the network only through what a reader is given.
"""
