from collections.abc import Iterator
from pathlib import Path

from google.protobuf import text_format

from groningen.config.checks.violations import Violations
from groningen.config.files.formats import Format, decode, document_of, format_of, read_file
from groningen.config.files.text import clean_text
from groningen.errors import ConfigError
from groningen.rpc.access import ADMIN, SERVICE
from groningen.v1.access_pb2 import TokenConfig, TokensConfig

MIN_SECRET_LENGTH = 16


def read_tokens(path: Path) -> list[TokenConfig]:
    """Return the file's tokens. Raises InputError, whose message quotes no secret."""
    config, found = TokensConfig(), Violations()
    data, form = read_file(path), format_of(path)
    try:
        decode(data, form, config)
        for index, token in enumerate(config.tokens):
            _check_token(f"tokens[{index}]", token, found)
            for field in ("name", "secret"):
                if getattr(token, field) in (getattr(e, field) for e in config.tokens[:index]):
                    found.add(f"tokens[{index}].{field}", f"another token has the same {field}")
        found.raise_any()
    except ConfigError as error:
        raise ConfigError(error.violations, str(path)) from None
    # A message can't tell an empty list from none, which allows any user or cluster.
    for index in _with_an_empty_list(data, form):
        config.tokens[index].disabled = True
    return list(config.tokens)


def is_usable_secret(secret: str) -> bool:
    """Return whether the secret is long enough, and has only characters that a header allows."""
    return len(secret) >= MIN_SECRET_LENGTH and all("!" <= each <= "~" for each in secret)


def _with_an_empty_list(data: bytes, form: Format) -> Iterator[int]:
    """Yield the index of each token of a valid file that has `[]` for its users or clusters."""
    if form == "text":
        words = text_format.Tokenizer(clean_text(data, form).split("\n"))
        opened_count = closed_count = 0
        while not words.AtEnd():
            previous = words.token
            words.NextToken()
            opened_count += previous in ("{", "<")
            closed_count += previous in ("}", ">")
            if (previous, words.token) == ("[", "]") and opened_count > closed_count:
                yield closed_count
    elif form != "binary":
        tokens = document_of(data, form).get("tokens", [])
        yield from (index for index, token in enumerate(tokens) if [] in token.values())


def _check_token(path: str, token: TokenConfig, found: Violations) -> None:
    if token.name in ("", ADMIN, SERVICE) or "/" in token.name or not token.name.isprintable():
        found.add(f"{path}.name", f"a printable name with no / is needed, not {ADMIN} or {SERVICE}")
    if not is_usable_secret(token.secret):
        problem = f"a secret has {MIN_SECRET_LENGTH} or more ASCII characters, and no spaces"
        found.add(f"{path}.secret", problem)
    if token.HasField("max_calls_per_second"):
        found.between(f"{path}.max_calls_per_second", "it", token.max_calls_per_second, 1, 100_000)
