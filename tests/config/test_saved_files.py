"""Files as people paste and save them, and errors that keep their secrets."""

import pytest

from groningen.config.files.formats import decode, encode
from groningen.config.files.loading import load
from groningen.config.sources import Content
from groningen.errors import DeniedError, InputError
from groningen.rpc.access import Tokens
from groningen.rpc.tokens_file import read_tokens
from groningen.v1.config_pb2 import PipelineConfig

CONFIG = PipelineConfig(user="zoë", command={"args": ["java", "Job"], "working_directory": "/"})
SECRET = "hush-hush-hush-hush"


def read(text, form):
    decode(text if isinstance(text, bytes) else text.encode(), form, config := PipelineConfig())
    return config


@pytest.mark.parametrize("form", ["yaml", "json", "text"])
def test_a_pasted_or_saved_file_reads_as_a_clean_one(form):
    text = encode(CONFIG, form).decode()
    for variant in (
        text.replace(" ", "\u00a0"),
        f"```{form}\n{text}```\n",
        f"\r\n~~~\r\n{text}\r\n~~~",
        text.replace("\n", "\r"),
        text.encode("utf-8-sig"),
    ):
        assert read(variant, form) == CONFIG
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(text.encode("utf-16"), form)
    meant = PipelineConfig(user="“a\u00a0b\u200b”")
    assert read(encode(meant, form), form) == meant


@pytest.mark.parametrize(
    ("form", "text", "complaint"),
    [
        ("yaml", "```\nid: a\nuser: b\u00a0c\n```", "line 3: column 8 has a no-break space"),
        ("json", '{"user": "b\u00a0c"}', "line 1: column 12 has a no-break space"),
        ("yaml", "us\u200ber: b", "zero width space.*delete it"),
        ("yaml", "user: “b”", "left double quotation mark"),
        ("text", "user: “b”", "left double quotation mark"),
        ("yaml", "Try this:\n```yaml\nuser: b\n```", "line 2: this Markdown fence"),
    ],
)
def test_what_is_ambiguous_is_named(form, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(text, form)


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("yaml", "user: *hush"),
        ("yaml", "user: !hush!x y"),
        ("yaml", "command: {args: [java], -Dpassword=hush}"),
        ("yaml", "command: {hush, hush}"),
        ("yaml", "command: {args: [java], deadline: hush}"),
        ("yaml", "scoring: {goal: hush}"),
        ("json", '{"budget": {"max_trial_count": "hush"}}'),
        ("json", '{"user": "hush\\ud800"}'),
        ("text", 'command { args: "hush }'),
        ("text", "command { args: hush }"),
        ("text", 'command { args: "a"hush"b" }'),
        ("text", 'budget { max_trial_count: "hush" }'),
        ("text", "scoring { goal: hush }"),
        ("yaml", "command: {args: [java]}\nsearch: {candidates: [{flags: [-Dkey=hush, hush]}]}"),
        ("yaml", "command: {args: [java]}\nserver: {metrics_url: 'http://me:hush/x@host/'}"),
        ("yaml", "command: {args: [java]}\nserver: {ready: {tcp_address: 'me:hush@host:1'}}"),
        ("yaml", "command: {args: [java]}\nwebhooks: [{url: 'https://hush\u2100/'}]"),
        ("yaml", 'command: {args: [java]}\ntrace: {inputs: ["--key \'hush"]}'),
    ],
)
def test_an_error_in_a_configuration_quotes_no_secret(form, text, tmp_path):
    with pytest.raises(InputError) as refusal:
        load(Content(text.encode(), form, tmp_path), "a")
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("t.yaml", "tokens: [{name: a, secret: hush}]", "16 or more"),
        ("t.yaml", f"tokens: [{{name: a, secret: {SECRET}, user: [a]}}]", "did you mean users"),
        ("t.yaml", f"tokens: [{{name: a, secret:{SECRET}}}]", r"tokens\[0\]: key number 2"),
        ("t.yaml", f"tokens: [{{name: a, secret: *{SECRET}}}]", "line 1.*undefined alias"),
        ("t.yaml", f"tokens: [{{name: a, read_only: {SECRET}}}]", "true or false"),
        ("t.json", f'{{"{SECRET}": "a", "{SECRET}": "b"}}', "given twice"),
        ("t.txt", f'tokens {{ name: "a" secret: {SECRET} }}', "line 1"),
        ("t.txt", f'tokens {{ name: "a" {SECRET} }}', "line 1: there is no field"),
    ],
)
def test_a_wrong_tokens_file_is_refused_without_its_secrets(tmp_path, name, text, complaint):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=complaint) as refusal:
        read_tokens(tmp_path / name)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize("field", ["users", "clusters"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", "tokens: [{name: a, secret: S1}, {name: b, secret: S2, FIELD: []}]"),
        (
            "t.json",
            '{"tokens": [{"name":"a", "secret":"S1"}, {"name":"b", "secret":"S2", "FIELD":[]}]}',
        ),
        ("t.txt", 'tokens {name: "[]" secret: "S1"} tokens {name: "b" secret: "S2" FIELD: [ #\n]}'),
    ],
)
def test_an_empty_list_allows_nothing(tmp_path, name, text, field):
    (tmp_path / name).write_text(text.replace("S", SECRET).replace("FIELD", field))
    tokens = Tokens()
    for token in read_tokens(tmp_path / name):
        tokens.add(token)
    assert tokens.admit(f"Bearer {SECRET}1").covers("anyone", "anywhere")
    with pytest.raises(DeniedError, match="token b allows nothing"):
        tokens.admit(f"Bearer {SECRET}2")
