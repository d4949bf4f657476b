"""The timeouts and intervals of scheduling, in seconds. The simulator uses the same values."""

# A scheduler that dies is replaced within LEASE_SECONDS + RENEWAL_SECONDS.
LEASE_SECONDS = 1.2
RENEWAL_SECONDS = 0.3
# The longest time between a scheduler's rounds.
ROUND_SECONDS = 1
# How long the registry lists a replica after its last heartbeat.
EXPIRY_SECONDS = 10
# How much longer a scheduler waits for a host. After an outage of the store, every executor is
# missing until its next heartbeat.
GRACE_SECONDS = 3
