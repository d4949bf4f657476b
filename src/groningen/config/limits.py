"""The limits and fixed counts that checks and services share."""

MAX_CONFIG_BYTES = 256 * 1024
MAX_GENE_VALUE_COUNT = 4096
MAX_CANDIDATE_COUNT = 200
CALIBRATION_TRIAL_COUNT = 3
# The trials before the search: the probe and the calibration.
SET_UP_TRIAL_COUNT = 1 + CALIBRATION_TRIAL_COUNT
# Stands for the latest pipeline on a command line.
LAST = "last"
DAY_SECONDS = 24 * 3600
MAX_TRIAL_SECONDS = 7 * DAY_SECONDS
MAX_SUBJECT_COUNT = 1000
