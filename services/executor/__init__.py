"""The executor: starts, watches and ends subjects through a driver, and ships their logs."""
