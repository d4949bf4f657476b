"""Authenticates browsers' requests, and protects forms against cross-site requests."""

from dataclasses import dataclass

from starlette.requests import Request

from groningen.client import AsyncClient
from groningen.errors import DeniedError, UnauthenticatedError
from groningen.rpc.access import Caller, Token
from groningen.services.console.web.logins import TOKEN_COOKIE, Logins, has_form_key
from groningen.v1.access_pb2 import Session


@dataclass(frozen=True)
class Visit:
    """An authenticated request, with an API client that acts as its sender."""

    request: Request
    caller: Caller
    # The client uses the visitor's own token, so the API decides what they may see and do.
    client: AsyncClient
    # None for a program that sends its token with each request.
    session: Session | None

    def param(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()


class Authenticator:
    def __init__(self, logins: Logins, address: str) -> None:
        self._logins = logins
        self._address = address
        self._clients: dict[Token, AsyncClient] = {}

    async def authenticate(self, request: Request) -> Visit:
        """Identify a request's sender. Raises UnauthenticatedError or DeniedError."""
        token, session = await self._credentials(request)
        if token is None:
            raise UnauthenticatedError("a valid token is needed")
        token.require_enabled()
        if token not in self._clients:
            self._clients[token] = AsyncClient(self._address, token.secret, patience_seconds=2)
        return Visit(request, token.caller, self._clients[token], session)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def _credentials(self, request: Request) -> tuple[Token | None, Session | None]:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._logins.tokens.with_secret(bearer), None
        # The original Groningen's read-only routes also accept a token in a cookie.
        is_original = request.url.path.startswith("/groningen/")
        secret = request.cookies.get(TOKEN_COOKIE, "") if is_original else ""
        return await self._logins.find(request) or (self._logins.tokens.with_secret(secret), None)


def require_own_site(request: Request) -> None:
    """Raise DeniedError if the browser's headers show that another site sent the request."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    is_own_origin = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not (site in ("same-origin", "none") if site else is_own_origin):
        raise DeniedError("this form was sent from another site")


def require_form_key(visit: Visit, given: object) -> None:
    """Raise DeniedError if a logged-in browser posts a form without its session's CSRF token."""
    if visit.session is not None and not has_form_key(visit.session, str(given)):
        raise DeniedError("this form lacks the key of this login; allow scripts, and log in again")
