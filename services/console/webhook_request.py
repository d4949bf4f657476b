"""Sends one request to a webhook, signed according to the Standard Webhooks specification."""

import base64
import contextlib
import email.utils
import hmac
import ipaddress
import time
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

import aiohttp
from yarl import URL

ANSWER_SECONDS = 10


@dataclass(frozen=True)
class Fault:
    # This names only the URL's host and port, since the rest can be a secret.
    message: str
    is_gone: bool = False
    retry_after_seconds: float = 0


def open_session() -> aiohttp.ClientSession:
    # With `trust_env`, aiohttp would also send the operator's .netrc passwords to receivers.
    timeout = aiohttp.ClientTimeout(total=ANSWER_SECONDS)
    return aiohttp.ClientSession(timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())


async def post(
    http: aiohttp.ClientSession, url: str, body: bytes, headers: dict[str, str]
) -> Fault | None:
    """Post the body, and return the failure, or None on success. Redirects aren't followed."""
    try:
        async with http.post(
            url, data=body, headers=headers, allow_redirects=False, proxy=_proxy_for(URL(url))
        ) as response:
            if HTTPStatus.OK <= response.status < HTTPStatus.MULTIPLE_CHOICES:
                return None
            return Fault(
                f"it answered with status {response.status}",
                response.status == HTTPStatus.GONE,
                _seconds_until(response.headers.get("retry-after", "")),
            )
    except TimeoutError:
        return Fault(f"it didn't answer within {ANSWER_SECONDS} s")
    except aiohttp.ClientHttpProxyError as error:
        return Fault(f"the proxy answered with status {error.status}")
    except aiohttp.ClientProxyConnectionError:
        return Fault("the proxy can't be reached")
    except aiohttp.ClientConnectorError as error:
        return Fault(str(error))
    except (aiohttp.ClientError, ValueError) as error:
        return Fault(f"the exchange broke off ({type(error).__name__})")


def signed_headers(
    keys: Sequence[bytes], message_id: str, unix_seconds: int, body: bytes
) -> dict[str, str]:
    signed = f"{message_id}.{unix_seconds}.".encode() + body
    digests = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(unix_seconds),
        "webhook-signature": " ".join(f"v1,{each}" for each in digests),
    }


def _proxy_for(url: URL) -> str | None:
    """Return the proxy that the environment sets for the URL, or None. Loopback never uses one."""
    is_loopback = url.host == "localhost"
    with contextlib.suppress(ValueError):
        is_loopback = ipaddress.ip_address(url.host or "").is_loopback
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or is_loopback or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _seconds_until(retry_after: str) -> float:
    """Return the seconds that a Retry-After header asks for, or 0 if it can't be parsed."""
    if retry_after.isdecimal():
        return float(retry_after)
    with contextlib.suppress(ValueError, OverflowError):
        if date := email.utils.parsedate_tz(retry_after):
            return email.utils.mktime_tz(date) - time.time()
    return 0
