import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from groningen.rpc.access import Tokens
from groningen.rpc.http import HttpPort, serving_http
from groningen.rpc.private_socket import serving_privately
from groningen.rpc.services import CONSOLE
from groningen.services.console.web.app import web_console
from groningen.services.console.web.logins import Logins
from groningen.store import Store


@contextlib.asynccontextmanager
async def serving_pages(
    control: object, store: Store, port: HttpPort, host: str, tokens: Tokens, operator_secret: str
) -> AsyncIterator[tuple[str, Callable[[], Awaitable[str]]]]:
    """Serve the web console. Yield its URL, and a function that makes an operator's login link."""
    logins = Logins(tokens, store.sessions)
    async with (
        serving_privately({CONSOLE: control}, tokens) as address,
        web_console(logins, address) as web,
        serving_http(port, tokens, web.routes()) as bound,
    ):
        url = port.url(host, bound)

        async def new_login_link() -> str:
            return url + await logins.new_link(operator_secret)

        try:
            yield url, new_login_link
        finally:
            web.feeds.close()
