"""The validator: says whether a trial can be trusted, and judges confirmations."""
