"""The validator decides whether each trial is valid, and gives every pipeline's verdict."""
