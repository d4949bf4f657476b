"""Stores browser sessions and the keys of login links. Only a hash of each secret is stored."""

import contextlib
import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from redis import RedisError

from groningen.errors import UnavailableError
from groningen.store import keys
from groningen.store.client import ALLOW_OOM
from groningen.store.journal import Repository, encode
from groningen.v1.access_pb2 import Session

MAX_COUNT_PER_TOKEN = 1000
# It works at maxmemory too, where the operator logs in to delete pipelines.
_ADD = f"""{ALLOW_OOM}
redis.call("SET", KEYS[1], ARGV[1], "EX", ARGV[2])
if redis.call("RPUSH", KEYS[2], KEYS[1]) > tonumber(ARGV[3]) then
  redis.call("DEL", redis.call("LPOP", KEYS[2]))
end
if redis.call("TTL", KEYS[2]) < tonumber(ARGV[2]) then
  redis.call("EXPIRE", KEYS[2], ARGV[2])
end
"""


class Sessions(Repository):
    """The stored browser sessions. Methods raise UnavailableError in place of Redis's errors."""

    async def begin(self, session: Session, seconds: int) -> str:
        """Store a session and return its cookie. An API token's oldest session may be evicted."""
        return await self._store(keys.session, session, seconds)

    async def find(self, cookie: str) -> Session | None:
        with _reaching_redis():
            record: Any = await self._redis.get(keys.session(_digest(cookie)))
        return Session.FromString(record) if record else None

    async def end(self, cookies: Iterable[str]) -> None:
        if names := [keys.session(_digest(each)) for each in cookies]:
            with _reaching_redis():
                await self._redis.delete(*names)

    async def issue_link_key(self, token_digest: str, seconds: int) -> str:
        """Return a key for a login link, which `redeem_link_key` accepts once within `seconds`."""
        return await self._store(keys.login_link, Session(token_digest=token_digest), seconds)

    async def redeem_link_key(self, key: str) -> str:
        """Consume a login link's key, and return its token's digest, or "" if it is invalid."""
        with _reaching_redis():
            record: Any = await self._redis.getdel(keys.login_link(_digest(key)))
        return Session.FromString(record or b"").token_digest

    async def _store(self, key_of: Callable[[str], str], session: Session, seconds: int) -> str:
        secret = secrets.token_urlsafe(32)
        names = [key_of(_digest(secret)), keys.sessions(session.token_digest)]
        with _reaching_redis():
            await self._redis.run(_ADD, names, [encode(session), seconds, MAX_COUNT_PER_TOKEN])
        return secret


@contextlib.contextmanager
def _reaching_redis() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise UnavailableError(f"can't use Redis: {error}") from None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
