import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from groningen.rpc.access import Tokens
from groningen.rpc.http import HttpPort, serving_http
from groningen.rpc.server import serving_privately
from groningen.rpc.services import CONSOLE
from groningen.services.console.web.app import Web
from groningen.services.console.web.logins import Logins
from groningen.store import Store


@contextlib.asynccontextmanager
async def serving_pages(
    control: object, store: Store, port: HttpPort, host: str, tokens: Tokens, operator_secret: str
) -> AsyncIterator[tuple[str, Callable[[], Awaitable[str]]]]:
    """Serve the web console. Yield its URL, and a function that makes an operator's login link."""
    logins = Logins(tokens, store.sessions)

    async def new_login_link() -> str:
        return url + await logins.new_link(operator_secret)

    async with contextlib.AsyncExitStack() as stack:
        address = await stack.enter_async_context(serving_privately({CONSOLE: control}, tokens))
        web = Web(logins, address)
        stack.push_async_callback(web.authenticator.close)
        number = await stack.enter_async_context(serving_http(port, tokens, web.routes()))
        stack.callback(web.feeds.close)
        url = port.url(host, number)
        yield url, new_login_link
