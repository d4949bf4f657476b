"""Identifies the caller of an RPC by its token, and checks what the token allows."""

import contextvars
import functools
import getpass
import hashlib
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from groningen.errors import DeniedError, LimitError, UnauthenticatedError
from groningen.v1.access_pb2 import TokenConfig

ADMIN = "admin"
SERVICE = "service"
_DEFAULT_CALLS_PER_SECOND = 200
_BURST_SECONDS = 2


@dataclass(frozen=True)
class Caller:
    name: str
    # Whether it may call every service. Whoever may call an executor can run commands there.
    is_operator: bool = False
    read_only: bool = False
    # The users and clusters whose pipelines it may access. Empty means any.
    users: frozenset[str] = frozenset()
    clusters: frozenset[str] = frozenset()

    def covers(self, user: str, cluster: str) -> bool:
        has_user = not self.users or user in self.users
        return has_user and (not self.clusters or cluster in self.clusters)

    @property
    def default_user(self) -> str:
        return next(iter(self.users)) if len(self.users) == 1 else self.name


# The caller of the RPC that is being served.
current_caller: contextvars.ContextVar[Caller] = contextvars.ContextVar("caller")


def local_caller() -> Caller:
    """Return the current Unix user as an operator, for calls over a private Unix socket."""
    try:
        return Caller(getpass.getuser(), is_operator=True)
    except (KeyError, OSError):
        return Caller(ADMIN, is_operator=True)


class _RateLimit:
    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._full_at = 0.0

    def count_call(self, name: str) -> None:
        now = time.monotonic()
        full_at = max(self._full_at, now) + 1 / self._per_second
        if full_at - now > _BURST_SECONDS:
            raise LimitError(f"token {name} may make {self._per_second} calls a second")
        self._full_at = full_at


@dataclass(frozen=True)
class Token:
    caller: Caller
    secret: str = field(repr=False)
    is_disabled: bool = False
    rate_limit: _RateLimit | None = None

    @functools.cached_property
    def digest(self) -> str:
        """Return a hash that changes with the token's name, its secret or its rights."""
        caller = self.caller
        rights = [caller.read_only, sorted(caller.users), sorted(caller.clusters), self.is_disabled]
        return _digest(json.dumps([caller.name, self.secret, *rights])).hex()

    def require_enabled(self) -> None:
        if self.is_disabled:
            raise DeniedError(
                f"token {self.caller.name} allows nothing: it is disabled, or its list of users "
                "or clusters is empty"
            )


class Tokens:
    """A server's tokens. They are looked up by hash, so response times reveal no secret."""

    def __init__(self) -> None:
        self._tokens: dict[bytes, Token] = {}

    def add_operator(self, name: str, secret: str) -> None:
        self._tokens[_digest(secret)] = Token(Caller(name, is_operator=True), secret)

    def add(self, token: TokenConfig) -> None:
        users, clusters = frozenset(token.users), frozenset(token.clusters)
        caller = Caller(token.name, read_only=token.read_only, users=users, clusters=clusters)
        limit = _RateLimit(token.max_calls_per_second or _DEFAULT_CALLS_PER_SECOND)
        self._tokens[_digest(token.secret)] = Token(caller, token.secret, token.disabled, limit)

    def with_secret(self, secret: str) -> Token | None:
        """Return the token with this secret, if any, without counting against its rate limit."""
        return self._tokens.get(_digest(secret))

    def with_digest(self, digest: str) -> Token | None:
        return next((each for each in self._tokens.values() if each.digest == digest), None)

    def admit(self, authorization: str) -> Caller:
        """Return the caller for an Authorization header, and count the call against its rate limit.

        Raises UnauthenticatedError, DeniedError or LimitError.
        """
        scheme, _, secret = authorization.partition(" ")
        token = self.with_secret(secret)
        if token is None or scheme.lower() != "bearer":
            raise UnauthenticatedError("a valid bearer token is needed")
        token.require_enabled()
        if token.rate_limit:
            token.rate_limit.count_call(token.caller.name)
        return token.caller


def require_scope(caller: Caller, places: Iterable[tuple[str, str]]) -> None:
    """Raise DeniedError unless the caller may access every (user, cluster) pair in `places`."""
    if not all(caller.covers(user, cluster) for user, cluster in places):
        scopes = [
            f"{kind} {', '.join(sorted(names))}"
            for kind, names in (("of", caller.users), ("in", caller.clusters))
            if names
        ]
        raise DeniedError(f"token {caller.name} is only for pipelines {' '.join(scopes)}")


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
