"""Finds secrets in a text or a command by their names and their shapes."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

# Every text in which this module finds a secret contains one of these, in upper or lower case.
HINTS = (
    *("pass", "pw", "secret", "token", "key", "pin", "auth", "cred", "cookie", "sig", "session"),
    *("login", "://", ":oracle:", "sql", "mariadb", "curl", "-u", "-a", "bearer", "eyj", "ghp_"),
    *("glpat-", "xox", "akia", "whsec_"),
)

Span = tuple[int, int]

_ASSIGNMENT = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-][\w.\[\]-]{0,200}+)"
    r"""(?P<separator>\\?["']?[ \t]{0,80}+(?:=|:(?!:))[ \t]*+|>|" value=|[ \t]+)"""
)
_QUOTED = re.compile(
    r"""\\"([^\n]*?)\\"|"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*)'|\{((?:[^}:\n]|\}\}){0,500}+)\}"""
)
# A shell's or Spring's reference to a variable, with the value for when that isn't set.
_DEFAULT = re.compile(r"""["']?\$\{[\w.]{1,200}:[-=]?([^}\n]{0,500})\}""")
_REFERENCE = re.compile(r"\{env:|\$\{|\$[A-Z_0-9]+\b")
# An unquoted value. It ends at a URL's next parameter, or at the end of a sentence or a list.
_BARE = re.compile(
    r"""(?:(?:Basic|Bearer) )?(?:(?![&;,|][\w.-]{1,80}=|[,;)\]}"'`]{0,8}+(?:\s|$)).)+"""
)
_REST_OF_LINE = re.compile(r"""[^\r\n"']+""")
_ELEMENT_TEXT = re.compile(r"[^<>\n]++(?=</)")
_AFTER_A_FIELD = re.compile(r"""[ \t\r]*(?:$|[\n,;)\]}"'`]|[\w.-]+[:=])""")
_HEADER = re.compile(r"(?:authorization|cookie)$", re.I)
_PORT_OR_TAG = re.compile(r"v?\d|latest\b|\{port\}|/")
_SHAPES = [
    re.compile(each)
    for each in (
        r"://[^\s/:]{0,200}:(?!(?:\d+|\{port\})(?:[/?;,]|\s|$))(?P<secret>\S{1,500})@(?=[\w{\[(])",
        r"(?:://(?=[\w.~%-]{16})|rediss?://)(?P<secret>[\w.~%-]{1,500})@(?![^\s/]{1,200}@)",
        r"(?:jdbc:oracle:\w+:|sqlplus (?:-\w+ ){0,3})[\w$#]+/(?P<secret>\S{1,500})@",
        # A part of a path that is long and looks random, as that of a chat's webhook does.
        r"https?://[^\s/]{1,300}(?:/[\w.:-]*+){0,10}?/(?P<secret>(?![A-Za-z]+\d{1,2}\b)"
        r"(?=[\w:-]*[a-z])(?=[\w:-]*[A-Z])(?=[\w:-]*\d)[\w:-]{24,}+)(?!\.)",
        r"""(?<!\S)(?:-u|--user|--proxy-user|-[aA] |curl -[a-zA-Z]{1,4}u )[ =]?["']?[\w.@-]++:"""
        r"""(?!/|\d+(?:\s|$)|\{port)(?P<secret>[^\s"']+)""",
        r"""\b(?:mysql\w*|mariadb) [^\n]{0,200}?(?<= )-p(?P<secret>[^\s"']+)""",
        r"""\bredis-(?:cli|benchmark) [^\n]{0,200}?(?<= )-a (?P<secret>[^\s"']+)""",
        r"\b[Bb]earer (?P<secret>(?=[\w.~+/-]*[\d_.~+/-]\w|[\w-]{20})[\w.~+/-]+=*)",
        r"(?<![\w-])(?P<secret>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*|AKIA[A-Z0-9]{16})",
        r"\b(?P<secret>(?:ghp_|glpat-|xox[abps]-|whsec_)[\w+/=-]{16,})",
        # A property of Hadoop's.
        r"(?i)(?:secret|password|token|credential)(?:\.key)?</name>\s*<value>(?P<secret>[^<]+)<",
        r"(?s)PRIVATE KEY-----\s++(?P<secret>.*?)\s?(?:-----END|$)",
    )
]
_LEADING_NAME = re.compile(r"([\w.\[\]-]+)=")
_USER_OPTION = re.compile(r"-u\w*|--user(?:name)?(?:=.*)?")
_LOGIN_OPTION = re.compile(r"-[sSLkfv]*u|--user|--proxy-user|-[aA]")
_LOGIN = re.compile(r"[^:/]+:(?!/|\d+$|\{port)|[\w$#]+/(?=.*@)")
_ANOTHER_OPTION = re.compile(r"--?[a-zA-Z][a-z.-]*(?:=.*)?|-[DX].*")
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
    """Return whether a variable, a property or an option of this name may hold a secret."""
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
    """Return whether a name always denotes a secret, as `password` does and `key` doesn't."""
    return is_secret_name(name) and any(map(_PASSWORD.fullmatch, _words_of(name)))


def is_secret_value(value: str) -> bool:
    """Return whether a value could be a secret. A boolean, a mask or a variable reference can't."""
    return not _NO_SECRET.fullmatch(value)


def is_secret(name: str, value: str) -> bool:
    is_count = _SMALL_NUMBER.fullmatch(value) and not is_password_name(name)
    # Maps, labels and tables have keys too.
    is_label = _words_of(name) in (["key"], ["keys"]) and not _RANDOM.fullmatch(value)
    return is_secret_name(name) and is_secret_value(value) and not (is_count or is_label)


def _words_of(name: str) -> list[str]:
    return [each.lower() for each in _WORD.findall(_PROPERTY_PREFIX.sub("", name))]


def spans_in(text: str) -> list[Span]:
    """Return the start and end offsets of each secret in a text. The spans may overlap."""
    lowered = text.lower()
    if not any(hint in lowered for hint in HINTS):
        return []
    shaped = (match.span("secret") for shape in _SHAPES for match in shape.finditer(text))
    return [*(each for each in shaped if is_secret_value(text[slice(*each)])), *_named_spans(text)]


def spans_in_words(words: Sequence[str]) -> list[list[Span]]:
    """Return, for each argument of a command, the start and end offsets of its secrets."""
    program = PurePath(words[0]).name if words else ""
    has_user = any(map(_USER_OPTION.fullmatch, words))
    found = []
    for before, word in zip(["", *words], words, strict=False):
        start = _start_by_name(before, word)
        if start is None:
            start = _start_by_convention(program, before, word, has_user)
        is_whole = start is not None and is_secret_value(word[start:])
        found.append([(start or 0, len(word))] if is_whole else spans_in(word))
    return found


def _start_by_name(before: str, word: str) -> int | None:
    """Return the offset of a secret in `word`, as in `--password X` or `password=X`, or None."""
    takes_value = before.startswith("-") and "=" not in before and before[1:2] not in ("D", "X")
    if takes_value and not _ANOTHER_OPTION.fullmatch(word) and is_secret(before, word):
        return 0
    named = _LEADING_NAME.match(word)
    if named and is_secret(named[1], word[named.end() :]):
        return None if _DEFAULT.fullmatch(word, named.end()) else named.end()
    return None


def _start_by_convention(program: str, before: str, word: str, has_user: bool) -> int | None:
    """Return the offset of a password in `word` by a common tool's syntax, such as `mysql -p`."""
    is_login = _LOGIN_OPTION.fullmatch(before) or program == "sqlplus"
    if is_login and (user := _LOGIN.match(word)):
        return user.end()
    if program.startswith(("mysql", "mariadb")):
        return 2 if word.startswith("-p") else None
    if program.startswith("redis-"):
        return 0 if before == "-a" else None
    is_password = has_user and before == "-p" and not word.isdecimal()
    return 0 if is_password and not _ANOTHER_OPTION.fullmatch(word) else None


def _named_spans(text: str) -> Iterator[Span]:
    """Yield the span of each value that is assigned to a secret's name, in linear time."""
    position = 0
    while match := _ASSIGNMENT.search(text, position):
        position = match.end()
        if is_secret_name(match["name"]) and (span := _value_after(match)):
            position = max(position, span[1])
            if is_secret(match["name"], text[slice(*span)]):
                yield span


def _value_after(assignment: re.Match[str]) -> Span | None:
    text, at = assignment.string, assignment.end()
    name, separator = assignment["name"], assignment["separator"]
    before = text[assignment.start() - 1] if assignment.start() else " "
    if before == "{" and (default := _DEFAULT.match(text, max(0, assignment.start() - 2))):
        return default.span(1)
    if separator == ">":
        return _span_of(_ELEMENT_TEXT.match(text, at))
    if separator.isspace() and (name[0] != "-" or name[1] in "DX" or text[at : at + 1] == "-"):
        return None
    is_doubtful = not (is_password_name(name) or _HEADER.search(name))
    if separator == ":" and is_doubtful and (before in "/@" or _PORT_OR_TAG.match(text, at)):
        return None
    if quoted := _DEFAULT.match(text, at) or _QUOTED.match(text, at):
        is_reference = _REFERENCE.match(text, quoted.start(quoted.lastindex or 0))
        return None if is_reference else quoted.span(quoted.lastindex or 0)
    if _REFERENCE.match(text, at) or ('"' in separator and text[at : at + 1] in "[{"):
        return None
    is_field = separator.lstrip().startswith(":")
    if (is_field and _HEADER.search(name)) or (before in "\"'" and separator == "="):
        return _span_of(_REST_OF_LINE.match(text, at))
    value = _BARE.match(text, at)
    # A sentence may go on after a colon.
    is_prose = is_field and separator != ":" and not name.lower().endswith(("password", "pwd"))
    if value and is_prose and not _AFTER_A_FIELD.match(text, value.end()):
        return None
    return _span_of(value)


def _span_of(match: re.Match[str] | None) -> Span | None:
    return match.span() if match else None
