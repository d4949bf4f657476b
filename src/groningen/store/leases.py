"""Which console conducts a pipeline. Each lease has a new fencing token, checked on every write."""

import secrets
from dataclasses import dataclass

from redis.asyncio import Redis

from groningen.store import keys

LEASE_SECONDS = 10

# A holder may retake its own lease: it has been restarted, and needn't wait for the expiry.
_ACQUIRE = """
local holder = redis.call("HGET", KEYS[1], "holder")
if holder and holder ~= ARGV[1] then return 0 end
redis.call("HSET", KEYS[1], "holder", ARGV[1], "fence", ARGV[2])
return redis.call("EXPIRE", KEYS[1], ARGV[3])
"""
_EXTEND = """
if redis.call("HGET", KEYS[1], "fence") ~= ARGV[1] then return 0 end
return redis.call("EXPIRE", KEYS[1], ARGV[2])
"""


@dataclass(frozen=True)
class Lease:
    pipeline_id: str
    fence: str


class Leases:
    def __init__(self, redis: Redis) -> None:
        self._acquire = redis.register_script(_ACQUIRE)
        self._extend = redis.register_script(_EXTEND)

    async def acquire(self, pipeline_id: str, holder: str) -> Lease | None:
        """None while another holder has it."""
        fence = secrets.token_hex(8)
        taken = await self._acquire([keys.lease(pipeline_id)], [holder, fence, LEASE_SECONDS])
        return Lease(pipeline_id, fence) if taken else None

    async def renew(self, lease: Lease) -> bool:
        """False once it has expired or passed to another holder."""
        return bool(
            await self._extend([keys.lease(lease.pipeline_id)], [lease.fence, LEASE_SECONDS])
        )

    async def release(self, lease: Lease) -> None:
        await self._extend([keys.lease(lease.pipeline_id)], [lease.fence, 0])
