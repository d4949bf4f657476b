"""Finds secrets in a text or a command by their names and their shapes."""

import functools
import re
from collections.abc import Iterator, Sequence

MASK = "******"
# Whatever is found here has one of these in it, in upper or lower case.
HINTS = (
    *("pass", "pw", "secret", "token", "key", "pin", "auth", "cred", "cookie", "sig", "session"),
    *("://", ":oracle:", "bearer", "eyj", "-u", "-a", "ghp_", "glpat-", "xox", "akia", "whsec_"),
)

Span = tuple[int, int]

_WORD_OF_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"\w*(?:password|passwd|passphrase|passcode|secret|token|apikey|accesskey|credential)s?"
    r"|(?:store|key|db|ssh|user|admin|root|pg)?(?:pass|pwd|pw)|(?:secret|private|license)key"
    r"|pin|o?auth|authorization|cookie|creds|sig|signature|j?sessionid"
)
# A name that ends in one of these is about a secret, and holds none.
_ABOUT_A_SECRET = re.compile(
    r"file|path|dir|location|url|uri|host|port|endpoint|enabled|required|count|length|size|limit"
    r"|type|mode|method|name|user|username|id|alias|timeout|ttl|provider|algorithm|class|factory"
    r"|service|sock|exception|error|stdin|env|seconds|ms"
)
_KIND_OF_PLAIN_KEY = re.compile(r"sort|primary|foreign|partition|cache|public|group|join|routing")
_NO_SECRET = re.compile(
    rf"{re.escape(MASK)}|\{{env:\w+\}}|\$\{{[^}}]*\}}|\$[A-Z_0-9]+|(?i:true|false|null|none)|"
)

_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,200}+)"
_ASSIGNMENT = re.compile(_NAME + r"""(?P<separator>\\?["']?[ \t]?(?:=|:(?!:))[ \t]?|>|[ \t]+)""")
_QUOTED = re.compile(
    r"""\\"(?P<a>[^\n]*?)\\"|"(?P<b>(?:[^"\\\n]|\\.)*)"|'(?P<c>[^'\n]*)'|\{(?P<d>[^}:\n]*)\}"""
)
# It ends at the next parameter of a URL, and before what closes a sentence or a list.
_BARE = re.compile(r"""(?:(?![&;,][\w.-]+=|[,;)\]}"'`]*+(?:\s|$)).)+""")
_REST_OF_LINE = re.compile(r"""[^\r\n"']+""")
_ELEMENT_TEXT = re.compile(r"[^<\n]+(?=</)")
_AFTER_A_FIELD = re.compile(r"""[ \t\r]*(?:$|[\n,;)\]}"'`]|[\w.-]+[:=])""")
_HEADER = re.compile(r"(?:authorization|cookie)$", re.I)
_PASSWORD = re.compile(r"(?:password|passwd|pwd)$", re.I)
_SHAPES = [
    re.compile(each)
    for each in (
        r"://[^\s/:@]*:(?!(?:\d+|\{port\})(?:[/?;,]|\s|$))(?P<secret>\S{1,500})@(?=[\w{\[])",
        r"://(?P<secret>[\w.~%-]{16,500})@",
        r"jdbc:oracle:\w+:[\w$#]+/(?P<secret>\S{1,500})@",
        # A part of a path that is long and looks random, as that of a chat's webhook does.
        r"https?://[^\s/]+(?:/[\w.:-]*)*?/(?P<secret>(?=[\w:-]*[a-z])(?=[\w:-]*[A-Z])"
        r"(?=[\w:-]*\d)[\w:-]{24,})(?![\w.])",
        r"""(?<!\S)(?:-u|--user|--proxy-user|-[aA])[ =]?["']?[\w.@-]+:(?!/)(?P<secret>[^\s"']+)""",
        r"\b[Bb]earer (?P<secret>(?=[\w.~+/-]*[\d_.~+/-]\w|[\w-]{20})[\w.~+/-]+=*)",
        r"\b(?P<secret>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|AKIA[A-Z0-9]{16})",
        r"\b(?P<secret>(?:ghp_|glpat-|xox[abps]-|whsec_)[\w+/=-]{16,})",
        r"(?s)PRIVATE KEY-----\s+(?P<secret>.*?)\s*(?:-----END|$)",
    )
]
_LEADING_NAME = re.compile(r"([\w.-]+)=")
_USER_OPTION = re.compile(r"-u\w*|--user(?:name)?(?:=.*)?|-U")
_LOGIN_OPTIONS = ("-u", "--user", "--proxy-user", "-a", "-A")
_ANOTHER_OPTION = re.compile(r"--?[a-zA-Z][a-z.-]*(?:=.*)?|-[DX].*")


@functools.lru_cache(4096)
def is_secret_name(name: str) -> bool:
    """Tell whether a variable, a property or an option of this name holds a secret."""
    words = [each.lower() for each in _WORD_OF_NAME.findall(name.removeprefix("-D"))]
    if not words or _ABOUT_A_SECRET.fullmatch(words[-1]):
        return False
    is_key = words[-1] == "key" and not any(map(_KIND_OF_PLAIN_KEY.fullmatch, words))
    return is_key or any(map(_SECRET_WORD.fullmatch, words))


def is_secret_value(value: str) -> bool:
    """Tell whether it could be a secret, unlike a switch, a mask or a variable's name."""
    return not _NO_SECRET.fullmatch(value)


def spans_in(text: str) -> list[Span]:
    """Find where the secrets in a text begin and end. The spans may overlap."""
    lowered = text.lower()
    if not any(hint in lowered for hint in HINTS):
        return []
    shaped = (match.span("secret") for shape in _SHAPES for match in shape.finditer(text))
    found = (*shaped, *_named_spans(text))
    return [(start, end) for start, end in found if is_secret_value(text[start:end])]


def spans_in_words(words: Sequence[str]) -> list[list[Span]]:
    """Find the secrets in each word of a command, where a value may hold any character."""
    has_user = any(map(_USER_OPTION.fullmatch, words))
    found = []
    for before, word in zip(["", *words], words, strict=False):
        start = _start_of_secret(before, word, has_user)
        is_whole = start is not None and is_secret_value(word[start:])
        found.append([(start or 0, len(word))] if is_whole else spans_in(word))
    return found


def _start_of_secret(before: str, word: str, has_user: bool) -> int | None:
    """Return the place from which the rest of a word is a secret, if there is one."""
    is_value = before.startswith("-") and "=" not in before and not _ANOTHER_OPTION.fullmatch(word)
    if is_value and not before.startswith(("-D", "-X")) and is_secret_name(before):
        return 0
    if is_value and has_user and before in ("-p", "-P") and not word.isdecimal():
        return 0
    if before in _LOGIN_OPTIONS and ":" in word and "://" not in word:
        return word.index(":") + 1
    if (named := _LEADING_NAME.match(word)) and is_secret_name(named[1]):
        return named.end()
    # MySQL's tools take -pPASSWORD.
    is_attached = has_user and word.startswith("-p") and not _ANOTHER_OPTION.fullmatch(word)
    return 2 if is_attached else None


def _named_spans(text: str) -> Iterator[Span]:
    for match in _ASSIGNMENT.finditer(text):
        if is_secret_name(match["name"]) and (span := _value_after(match)):
            yield span


def _value_after(assignment: re.Match[str]) -> Span | None:
    text, at = assignment.string, assignment.end()
    name, separator = assignment["name"], assignment["separator"]
    is_field = ":" in separator and separator.lstrip()[0] == ":"
    if separator == ">":
        value = _ELEMENT_TEXT.match(text, at)
    elif separator.isspace() and (name[0] != "-" or name[1] in "DX" or text[at : at + 1] == "-"):
        value = None
    elif separator == ":" and not (_PASSWORD.search(name) or _HEADER.search(name)):
        # That is how a host has its port, and an image its tag.
        value = None
    elif quoted := _QUOTED.match(text, at):
        return quoted.span(quoted.lastindex or 0)
    elif (is_field and _HEADER.search(name)) or (
        text[max(0, assignment.start() - 1)] in "\"'" and separator == "="
    ):
        value = _REST_OF_LINE.match(text, at)
    elif text.startswith(("{env:", "${"), at) or ('"' in separator and text[at : at + 1] in "[{"):
        value = None
    else:
        value = _BARE.match(text, at)
        # A sentence may go on after a colon.
        if value and is_field and not _PASSWORD.search(name):
            value = value if _AFTER_A_FIELD.match(text, value.end()) else None
    return value.span() if value else None
