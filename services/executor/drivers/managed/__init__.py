"""The managed driver, which tries flags on instances of a service that its owner supervises."""
