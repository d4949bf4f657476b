"""Adds flags to the owner's launch, in the same way for trials and for a verdict's advice."""
