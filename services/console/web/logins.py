"""Creates, looks up and ends browsers' login sessions.

A browser sends a host's cookies to all its ports, so a program on another port can obtain a
session's cookie. Two things stop it from using the cookie. Forms need a second key, which no page
contains and which the browser stores only for the console's origin. And a session that began over
loopback works only for the Unix user who began it.
"""

import hashlib
import hmac
import ipaddress
import secrets
from collections.abc import Iterable
from typing import Protocol

from starlette.requests import Request
from starlette.responses import Response

from groningen.errors import UnauthenticatedError
from groningen.processes.sockets import connected_user
from groningen.rpc.access import Token, Tokens
from groningen.v1.access_pb2 import Session

_SESSION_SECONDS = 24 * 3600
_LINK_SECONDS = 3600
_COOKIE = "groningen_session"
# This cookie holds a raw token. The console never sets it, and clears it at login and logout.
TOKEN_COOKIE = "groningen_token"


class SessionStore(Protocol):
    """The store's operations on sessions. The pages have no other access to the store."""

    async def begin(self, session: Session, seconds: int) -> str: ...
    async def find(self, cookie: str) -> Session | None: ...
    async def end(self, cookies: Iterable[str]) -> None: ...
    async def issue_link_key(self, token_digest: str, seconds: int) -> str: ...
    async def redeem_link_key(self, key: str) -> str: ...


class Logins:
    def __init__(self, tokens: Tokens, sessions: SessionStore) -> None:
        self.tokens = tokens
        self._sessions = sessions

    async def new_link(self, secret: str) -> str:
        """Return a one-time login path for the token with this secret, or "/" if there is none."""
        if (token := self.tokens.with_secret(secret)) is None:
            return "/"
        return f"/login?key={await self._sessions.issue_link_key(token.digest, _LINK_SECONDS)}"

    async def redeem(self, link_key: str) -> Token | None:
        return self.tokens.with_digest(await self._sessions.redeem_link_key(link_key))

    async def begin(self, request: Request, response: Response, token: Token) -> str:
        """Replace the browser's session, set the new one's cookie, and return its CSRF token."""
        await self._sessions.end([_own_cookie(request)])
        form_key = secrets.token_urlsafe(32)
        session = Session(
            token_digest=token.digest, form_key_digest=_digest(form_key), user_id=_user_of(request)
        )
        cookie = await self._sessions.begin(session, _SESSION_SECONDS)
        for name in _cookies_named(TOKEN_COOKIE, request):
            response.delete_cookie(name)
        is_secure = request.url.scheme == "https"
        response.set_cookie(
            _cookie_name(request), cookie, _SESSION_SECONDS, httponly=True, secure=is_secure
        )
        return form_key

    async def find(self, request: Request) -> tuple[Token, Session] | None:
        """Return the token and session that the request's cookie identifies, if still valid."""
        cookie = _own_cookie(request)
        session = await self._sessions.find(cookie) if cookie else None
        if session is None:
            return None
        is_bound = session.HasField("user_id") and _is_over_loopback(request)
        if is_bound and _user_of(request) != session.user_id:
            return None
        token = self.tokens.with_digest(session.token_digest)
        return (token, session) if token else None

    async def require_active(self, request: Request) -> None:
        """Raise UnauthenticatedError if the request's session has ended since it was accepted."""
        if await self._sessions.find(_own_cookie(request)) is None:
            raise UnauthenticatedError("the session has ended")

    async def end(self, request: Request, response: Response) -> None:
        cookies = _cookies_named(_COOKIE, request)
        await self._sessions.end(cookies.values())
        for name in [*cookies, *_cookies_named(TOKEN_COOKIE, request)]:
            response.delete_cookie(name)


def has_form_key(session: Session, given: str) -> bool:
    return hmac.compare_digest(_digest(given), session.form_key_digest)


def _digest(form_key: str) -> str:
    return hashlib.sha256(form_key.encode(errors="replace")).hexdigest()


def _cookie_name(request: Request) -> str:
    """Return the session cookie's name, with the port, as a host may run several consoles."""
    return f"{_COOKIE}_{request.url.port}" if request.url.port else _COOKIE


def _own_cookie(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _cookies_named(prefix: str, request: Request) -> dict[str, str]:
    cookies = request.cookies.items()
    return {k: v for k, v in cookies if k.startswith(prefix) and k.isascii() and k.isidentifier()}


def _is_over_loopback(request: Request) -> bool:
    return ipaddress.ip_address(request.scope["server"][0]).is_loopback


def _user_of(request: Request) -> int | None:
    """Return the id of the Unix user who sent a loopback request, or None if it is unknown."""
    # With X-Forwarded-For, the client's address comes from that header and can't be trusted.
    if not (request.client and _is_over_loopback(request)) or "x-forwarded-for" in request.headers:
        return None
    return connected_user(request.client, request.scope["server"])
