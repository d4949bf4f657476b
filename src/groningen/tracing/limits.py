"""Holds the minimum numbers of runs. It imports no NumPy, so any process can check them early."""

MIN_MODEL_RUN_COUNT = 10
MIN_CHECK_RUN_COUNT = 5
