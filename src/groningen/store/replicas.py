"""Stores the registry of live service replicas, and the token that they use among themselves."""

import secrets
from typing import Any

from groningen.placement.timing import EXPIRY_SECONDS
from groningen.store import keys
from groningen.store.client import ALLOW_OOM
from groningen.store.journal import Repository
from groningen.v1.replica_pb2 import Replica

HEARTBEAT_SECONDS = 2

# Each replica has two keys and two arguments, and the last argument is the expiry.
_ANNOUNCE = f"""{ALLOW_OOM}
for at = 1, #KEYS, 2 do
  redis.call("SET", KEYS[at], ARGV[at], "EX", ARGV[#ARGV])
  redis.call("SADD", KEYS[at + 1], ARGV[at + 1])
end
"""


class Replicas(Repository):
    async def announce(self, replicas: list[Replica]) -> None:
        """Register the replicas as alive. This must be repeated every HEARTBEAT_SECONDS."""
        names: list[str] = []
        args: list[bytes | str] = []
        for replica in replicas:
            names += [keys.replica(replica.service, replica.name), keys.replicas(replica.service)]
            args += [replica.SerializeToString(), replica.name]
        await self._redis.run(_ANNOUNCE, names, [*args, EXPIRY_SECONDS])

    async def withdraw(self, replicas: list[Replica]) -> None:
        await self._redis.delete(*(keys.replica(r.service, r.name) for r in replicas))

    async def live(self, service: str) -> list[Replica]:
        members: Any = await self._redis.smembers(keys.replicas(service))
        names = sorted(name.decode() for name in members)
        if not names:
            return []
        records: Any = await self._redis.mget([keys.replica(service, name) for name in names])
        if expired := [name for name, record in zip(names, records, strict=True) if not record]:
            await self._redis.srem(keys.replicas(service), *expired)
        return [Replica.FromString(record) for record in records if record]

    async def service_token(self) -> str:
        """Return the token for calls between services, creating it if there is none.

        Whoever can write to Redis can run commands anyway, so the token is safe there.
        """
        if not await self._redis.exists(keys.SERVICE_TOKEN):
            await self._redis.set(keys.SERVICE_TOKEN, secrets.token_urlsafe(32), nx=True)
        token: Any = await self._redis.get(keys.SERVICE_TOKEN)
        return str(token.decode())
