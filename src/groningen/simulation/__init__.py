"""`groningen simulate`, which runs the real placement code on a simulated fleet."""
