"""Checks webhooks' addresses against the operator's allowed hosts, and holds the signing keys."""

import base64
import binascii
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from yarl import URL

from groningen.config.checks.violations import Violations
from groningen.errors import InputError
from groningen.masking.references import REFERENCE
from groningen.v1.config_pb2 import WebhookConfig, WebhookTopic

SECRET_VARIABLE = "GRONINGEN_WEBHOOK_SECRET"
_MAX_COUNT = 10
_MAX_URL_LENGTH = 2000
_MIN_KEY_BYTES = 24
_HOST = re.compile(r"((\*\.)?[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_HOW_TO_MAKE_ONE = f"export {SECRET_VARIABLE}=whsec_$(openssl rand -base64 32)"


@dataclass(frozen=True)
class WebhookPolicy:
    """The hosts that a console may send webhooks to, and the keys that sign them."""

    # HOST or HOST:PORT, where HOST may begin with "*.".
    hosts: tuple[str, ...] = ()
    # Each signs every request, so that a receiver can change over to a new one.
    keys: tuple[bytes, ...] = field(default=(), repr=False)

    @classmethod
    def parse(cls, hosts: Sequence[str], secrets: str) -> Self:
        """Build a policy from allowed hosts and space-separated secrets. Raises InputError."""
        for host in hosts:
            if not _HOST.fullmatch(host.lower()):
                raise InputError(f"--webhook-host takes HOST, HOST:PORT or *.DOMAIN, not {host!r}")
        if hosts and not secrets.split():
            raise InputError(
                f"webhooks are signed, so they need a secret. Make one with {_HOW_TO_MAKE_ONE}"
            )
        keys = map(_key_of, secrets.split() if hosts else [])
        return cls(tuple(map(str.lower, hosts)), tuple(keys))

    def refusal(self, url: str) -> str:
        """Return why webhooks may not go to a well-formed URL, or "" if they may."""
        address = URL(url)
        host = address.host_subcomponent or ""
        place = host if address.is_default_port() else f"{host}:{address.port}"
        for allowed in self.hosts:
            for name in (place, f"{host}:{address.port}"):
                if name == allowed or (allowed.startswith("*.") and name.endswith(allowed[1:])):
                    return ""
        return f"the console's operator hasn't allowed it, as with: serve --webhook-host {place}"

    def check(self, webhooks: Sequence[WebhookConfig], path: str = "webhooks") -> None:
        """Raise ConfigError if any of the webhooks goes to a host that isn't allowed."""
        found = Violations()
        for index, webhook in enumerate(webhooks):
            if refusal := self.refusal(webhook.url):
                found.add(f"{path}[{index}].url", refusal)
        found.raise_any()


def check_webhooks(webhooks: Sequence[WebhookConfig], found: Violations) -> None:
    found.between("webhooks", "the number of webhooks", len(webhooks), 0, _MAX_COUNT)
    for index, webhook in enumerate(webhooks[:_MAX_COUNT]):
        found.parses(f"webhooks[{index}].url", _parse, webhook.url)
        if not set(webhook.topics) <= set(WebhookTopic.values()[1:]):
            found.add(f"webhooks[{index}].topics", "the list of topics has an unknown one")


def _parse(url: str) -> None:
    """Raise ValueError for a bad URL, without quoting it, as its path may be a secret."""
    if REFERENCE.search(url):
        raise ValueError("the console sends webhooks, so an address can't have {env:NAME} in it")
    if len(url) > _MAX_URL_LENGTH or not url.isprintable() or " " in url:
        raise ValueError(f"an address has up to {_MAX_URL_LENGTH:,} characters, and no spaces")
    try:
        address = URL(url)
    except ValueError:
        raise ValueError("its host or its port can't be read") from None
    has_host = _HOST.fullmatch(address.host_subcomponent or "")
    if address.scheme not in ("http", "https") or not has_host:
        raise ValueError("an address begins with https://HOST or http://HOST")
    if address.user or address.password:
        raise ValueError("an address takes no user or password; requests are signed instead")


def _key_of(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix("whsec_").encode(), validate=True)
    except binascii.Error:
        key = b""
    if len(key) < _MIN_KEY_BYTES:
        problem = f"{SECRET_VARIABLE} must be {_MIN_KEY_BYTES} or more bytes in base64"
        raise InputError(f"{problem}: {_HOW_TO_MAKE_ONE}")
    return key
