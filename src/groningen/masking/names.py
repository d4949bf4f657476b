"""Decides from a setting's name and value whether the value is a secret."""

import functools
import re

MASK = "******"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# The prefix of a property for the JVM, JMeter or Gradle.
_PROPERTY_PREFIX = re.compile(r"^-[DJGP](?!ass|wd)")
_PASSWORD = re.compile(r"\w*(?:password|passwd|passphrase|passcode|secret)s?|pin")
_ANYWHERE = re.compile(
    r"\w*(?:password|passwd|passphrase|passcode|secret|token|credential)s?"
    r"|(?!(?:by|com|sur|tres|multi)pass|oldpwd)\w*(?:pass|pwd)|pw|creds|authorization"
)
_AT_THE_END = re.compile(r"keys?|pin|o?auth|cookie|sig|signature|j?session(?:id)?")
# These phrases are matched against a name's words joined together.
_PHRASE = re.compile(
    r"(?:api|access|account|secret|private|license|signing|master|encryption)key|sonarlogin"
)
# A name that ends or begins with one of these describes a secret, and holds none.
_LAST_WORD_ABOUT = re.compile(
    r"file|path|dir|location|url|uri|host|port|endpoint|enabled|required|count|length|size|limit"
    r"|type|mode|method|name|user|username|alias|timeout|ttl|provider|algorithm|class|factory"
    r"|service|sock|exception|error|stdin|env|seconds|ms"
)
_FIRST_WORD_ABOUT = re.compile(r"no|max|min|num|skip|use|enable|disable")
_KIND_OF_PLAIN_KEY = re.compile(r"sort|primary|foreign|partition|cache|public|group|join|routing")
_NO_SECRET = re.compile(
    rf"{re.escape(MASK)}|\{{env:\w+\}}|\$\{{[\w.]*\}}|(?i:true|false|null|none|need|want)"
    r"|PASSWORD|SECRET|TOKEN|VALUE|(?:whsec_)?\$\(\w+\)?|"
)
_RANDOM = re.compile(r"(?=.*\d).{8,}|[A-Za-z+/=_-]{20,}", re.DOTALL)
_SMALL_NUMBER = re.compile(r"\d{1,6}(?:\.\d+)?")


@functools.lru_cache(4096)
def is_secret_name(name: str) -> bool:
    """Tell whether a variable, a property or an option of this name may hold a secret."""
    words = _words_of(name)
    if not words or _LAST_WORD_ABOUT.fullmatch(words[-1]) or _FIRST_WORD_ABOUT.fullmatch(words[0]):
        return False
    if words[-1] == "id":
        return words[-2:-1] in (["secret"], ["session"])
    is_plain_key = any(map(_KIND_OF_PLAIN_KEY.fullmatch, words))
    return (
        any(map(_ANYWHERE.fullmatch, words))
        or bool(_PHRASE.search("".join(words)))
        or (bool(_AT_THE_END.fullmatch(words[-1])) and not is_plain_key)
    )


def is_password_name(name: str) -> bool:
    """Tell whether a name always denotes a secret, as `password` does and `key` doesn't."""
    return is_secret_name(name) and any(map(_PASSWORD.fullmatch, _words_of(name)))


def is_secret_value(value: str) -> bool:
    """Tell whether a value could be a secret. A boolean, a mask or a variable reference can't."""
    return not _NO_SECRET.fullmatch(value)


def is_secret(name: str, value: str) -> bool:
    """Tell whether the value of a variable, property or option with this name is a secret."""
    is_count = _SMALL_NUMBER.fullmatch(value) and not is_password_name(name)
    # Maps, labels and tables have keys too.
    is_label = _words_of(name) in (["key"], ["keys"]) and not _RANDOM.fullmatch(value)
    return is_secret_name(name) and is_secret_value(value) and not (is_count or is_label)


def _words_of(name: str) -> list[str]:
    return [each.lower() for each in _WORD.findall(_PROPERTY_PREFIX.sub("", name))]
