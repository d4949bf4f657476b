"""What is measured, and what counts as better."""
