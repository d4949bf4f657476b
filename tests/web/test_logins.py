"""Sessions, on two consoles that share a store."""

import asyncio
import contextlib
import os

import aiohttp
import pytest
from redis.asyncio import Redis
from yarl import URL

from groningen.host import Hosting, shared_services
from groningen.rpc.access import Tokens
from groningen.rpc.services import CONSOLE
from groningen.store import sessions
from groningen.v1.access_pb2 import Session, TokenConfig
from tests.support.site import ADMIN_TOKEN
from tests.web.reading import status_of

SECRET = "the-secret-of-a-reader"
READER = {"name": "reader", "secret": SECRET, "read_only": True}
NOBODY = 65534


@pytest.fixture
async def console(redis_url):
    """Starts one with these named tokens."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(*named):
            tokens = Tokens()
            for each in named:
                tokens.add(TokenConfig(**each))
            hosting = Hosting(tokens=tokens, operator_secret=ADMIN_TOKEN, http_ports=(0,))
            return await stack.enter_async_context(
                shared_services([CONSOLE], hosting, None, redis_url)
            )

        yield start


@pytest.fixture
async def browser():
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
        yield http


async def log_in(browser, hosted, secret):
    """Returns the new session's cookie."""
    assert await status_of(browser.post(f"{hosted.url}/login", data={"token": secret})) == 200
    return next(each.value for each in browser.cookie_jar if each.key == cookie_name(hosted))


def cookie_name(hosted):
    return f"groningen_session_{URL(hosted.url).port}"


async def status_with(hosted, path="/", **cookies):
    cookies[cookie_name(hosted)] = cookies.pop("session", "")
    return await status_of(aiohttp.request("GET", hosted.url + path, cookies=cookies))


async def test_logging_out_ends_every_session_and_stream_of_the_browser(console, browser):
    first, second = await console(READER), await console(READER)
    admin = await log_in(browser, first, ADMIN_TOKEN)
    assert await status_with(second, session=admin) == 200
    assert await status_of(browser.get(second.url)) == 401
    reader = await log_in(browser, second, SECRET)

    async with browser.get(first.url, headers={"Accept": "text/event-stream"}) as stream:
        await stream.content.readline()
        assert await status_of(browser.post(f"{second.url}/logout")) == 401
        assert b'["reload", "logged out"]' in await stream.read()
    assert not len(browser.cookie_jar)
    assert {await status_with(a, session=b) for a in (first, second) for b in (admin, reader)} == {
        401
    }


async def test_a_session_ends_with_a_change_to_its_token(console, browser, redis_url):
    cookie = await log_in(browser, hosted := await console(READER), SECRET)
    for named in ([], [READER | {"secret": SECRET[::-1]}], [READER | {"read_only": False}]):
        assert await status_with(await console(*named), session=cookie) == 401
    assert await status_with(hosted, session=SECRET, groningen_token=SECRET) == 401
    assert await status_with(hosted, "/groningen/pipelines", groningen_token=SECRET) == 200
    assert (
        await status_of(browser.get(hosted.url, headers={"Authorization": f"Bearer {cookie}"}))
        == 401
    )
    async with Redis.from_url(redis_url) as redis:
        (name,) = await redis.keys("groningen:session:*")
        assert 0 < await redis.ttl(name) <= 24 * 3600
        stored = name + await redis.get(name)
    assert cookie.encode() not in stored and SECRET.encode() not in stored


async def test_a_link_logs_in_one_browser_and_a_disabled_token_none(console, browser):
    hosted = await console(READER | {"disabled": True})
    link = await hosted.new_login_link()
    assert [await status_of(browser.get(link)) for _ in range(2)] == [200, 200]
    browser.cookie_jar.clear()
    assert "used up" in await (await browser.get(link)).text()
    assert await status_of(browser.post(f"{hosted.url}/login", data={"token": SECRET})) == 403
    for path in ("/new", "/metrics"):
        asking = browser.get(hosted.url + path, headers={"Authorization": f"Bearer {SECRET}"})
        assert await status_of(asking) == 403


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
async def test_the_cookie_is_of_no_use_to_another_user_of_the_host(console, browser):
    cookie = await log_in(browser, hosted := await console(), ADMIN_TOKEN)
    args = ["-qs", "--noproxy", "*", "-b", f"{cookie_name(hosted)}={cookie}", "-w", "%{http_code}"]
    for user, status in [(0, b"200"), (NOBODY, b"401")]:
        curl = await asyncio.create_subprocess_exec(
            "curl", *args, hosted.url, user=user, stdout=asyncio.subprocess.PIPE
        )
        assert (await curl.communicate())[0].endswith(status)


async def test_a_tokens_oldest_sessions_give_way(store, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_COUNT_PER_TOKEN", 2)
    cookies = [await store.sessions.begin(Session(token_digest=each), 60) for each in "baaa"]
    assert [bool(await store.sessions.find(each)) for each in cookies] == [True, False, True, True]
