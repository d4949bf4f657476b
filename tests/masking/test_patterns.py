"""What counts as a secret in a command, a text and a record."""

import ast
import re
import shlex
from pathlib import Path

import pytest
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given, settings
from hypothesis import strategies as st

import groningen
from groningen.config.webhooks import WebhookPolicy
from groningen.errors import InputError
from groningen.masking.patterns import MASK
from groningen.masking.records import is_maskable, maskable_bytes, masked
from groningen.masking.references import for_shell, with_variables
from groningen.masking.texts import masked_text, masked_words, secrets_in_file, secrets_in_words
from groningen.messages import is_text, types_within
from groningen.reasons import make_reason
from groningen.v1 import control_pb2
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Pipeline

# Each secret stands between < and >.
COMMANDS = [
    "java -Ddb.password=<a1> -Djavax.net.ssl.trustStorePassword=<changeit> -jar a.jar",
    "java '-Dapi.key=<two words>' '-Dspring.datasource.password=<a&b=c;d>' Main",
    "java Main --password <hunter2> --token=<t0k> -storepass <x9> --client-secret <s> -v",
    "java Main -url 'jdbc:postgresql://db/shop?user=a&password=<p%40ss>&ssl=true'",
    "java Main 'jdbc:sqlserver://db;user=a;password={<p;w>};encrypt=true'",
    "java Main jdbc:oracle:thin:scott/<tiger>@db:1521/x 'jdbc:h2:mem:a;PASSWORD=<sa>'",
    "java -Dmongo=mongodb+srv://shop:<p@s/s>@db/shop -Dcache=redis://:<1234>@cache:6379 Main",
    "java -javaagent:a.jar=host=x,license_key=<abc123>,debug=true Main",
    """java '-Dsasl.jaas.config=a.B required username="a" password="<p w>";' Main""",
    """java '-Dspring.application.json={"db":{"password":"<p w>","host":"db"}}' Main""",
    "wrk -H 'Authorization: <Bearer abc.def>' -H 'X-Api-Key: <k-1>' -H 'Cookie: <a=1; b=2>' url",
    "curl -u shop:<pw> https://<ghp_0123456789abcdefghij>@example.com/a?sig=<abc>",
    "java Main https://example.com/services/T01/B01/<aB3dE6gH9jK2mN5pQ8sT1vW4>",
    "env PGPASSWORD=<pw> DB_PASSWORD_PROD=<pw2> SECRET_KEY_BASE=<k> psql",
    "mysql -u root -p<secretword> shop",
    "sh -c 'mysql -u root -p<S3> db; redis-cli -h db -a <S4> ping; curl -sSu bob:<S5> url'",
    "redis-benchmark -a <S3> -u redis://<S4>@db",
    "sqlplus scott/<tiger@db>",
    "curl -sSu bob:<S3> -H X-Api-Key:<S4> -b SESSION=<S5> jdbc:mysql://app@srv:<S6>@(host=db)/shop",
    "env VAULT_SECRET_ID=<a> fs.azure.account.key.shop.net=<b> app.api-keys=<c> 'secrets[0]=<d>'",
    "java -Dsigningkey=<a> -Dsonar.login=<b> '-Dusers[0].password=<c d>' Main",
    "jmeter -Jpass=<e> -keystorepass <f>",
    "java '-Ddb.password=${DB:<a>}' -Ddb.secret=<$UPER1> -Dpin=<1234> 'jdbc:x;password={<a}}b>}'",
    "java '-Dotel.exporter.otlp.headers=Authorization=<Basic c2hvcA==>,a=b' Main",
    "java Main -u root -p <s3cret> -P 3306",
    "sh -c 'export TOKEN=<abc>; run --password <pw> now'",
    # None of these has one.
    "java -Xmx1g -XX:+UseG1GC -p mods -Dtoken.count=4 -Dauth.enabled=true -Dauth=false Main",
    "java Main --password-file /run/a --sort-key name --keystore a.jks --passes 3 --author me",
    "java -Dauth.threads=16 -Djava.security.auth.login.config=/a Main --max-tokens 10 --key 3",
    "mvn -U -P prod --no-auth input.csv --pin-threads Main -a localhost:8080 --bypass cache",
    "wrk http://shop/api/GetCustomerOrdersByRegionV2 -a {host}:{port}",
    "java -Ddb.password={env:DB_PASSWORD} -Dtoken=${TOKEN} Main --password --verbose",
    "wrk http://auth:8080/a@b http://{host}:{port}/a@b jdbc:x://db?password={env:PW} shop/auth:1.2",
]
OUTPUTS = [
    "Connecting with password: <hunter2> and user: shop",
    "{user=shop, password=<hunter2>, host=db}",
    'config {"apiKey": "<a b>", "size": 3}',
    'db.password      = <a1>\n{"password":  "<b2>"} «property name="password" value="<c3>"/»',
    "«password»<x>«/password»",
    "Authorization: <Basic c2hvcDpwdw==>\nAccept: */*",
    "token <eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.> was refused",
    "-----BEGIN PRIVATE KEY-----\n<MIIB\nAAAA>\n-----END PRIVATE KEY-----",
    # None of these has one.
    "tokens[0].secret: a secret has 16 or more characters; a valid bearer token is needed",
    "BadTokenException: expired\n\tat shop.Lexer::token in 3 passes",
]


def plain_and_masked(text):
    parts = text.replace(">", "<").split("<")
    hidden = (MASK if index % 2 else each for index, each in enumerate(parts))
    brackets = str.maketrans("«»", "<>")
    return "".join(parts).translate(brackets), "".join(hidden).translate(brackets)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_loses_its_secrets_and_nothing_else(line):
    plain, expected = map(shlex.split, plain_and_masked(line))
    assert masked_words(plain) == expected
    assert masked(PipelineConfig(command={"args": plain})).command.args == expected


@pytest.mark.parametrize("text", OUTPUTS)
def test_an_output_loses_its_secrets_and_nothing_else(text):
    plain, expected = plain_and_masked(text)
    assert masked_text(plain) == expected


def test_a_known_value_is_masked_however_it_is_spelt():
    values = secrets_in_words(["--url", "mysql://shop:p%40ss%20w0rd@db", "--pin", "4242"])
    printed = "p@ss w0rd, p%40ss+w0rd, (4242), 14242, 4242.5 and 1.4242"
    assert masked_text(printed, values) == f"{MASK}, {MASK}, ({MASK}), 14242, 4242.5 and 1.4242"


def test_the_secrets_of_scripts_and_settings_are_learnt():
    text = r"""
export DB_PASSWORD="${DB_PASSWORD:-one}"
: "${DB_TOKEN:=two}"
export DB_SECRET="th\$ree" OTHER_SECRET="$ELSEWHERE"
b.password=fo\:ur
a.password five
db:
  password:   "six"
  token: ${DB_TOKEN:seven}
  api-keys:
  - eight
  secret: >-
    nine
  user: shop
"""
    found = secrets_in_file(text)
    assert found >= {"one", "two", "th$ree", "fo:ur", "five", "six", "seven", "eight", "nine"}
    assert not found & {"shop", "$ELSEWHERE", "user: shop"}
    assert secrets_in_file("ten\n", "--password-file") == {"ten"}


def test_none_of_our_own_messages_is_taken_for_a_secret():
    package, damaged = Path(groningen.__file__).parent, []
    files = [*package.rglob("*.py"), *(package / "services").rglob("*.py")]
    # The strings of these are patterns, keys, help and pages, none of which is masked.
    unmasked = re.compile(r"/(masking|web|options|v1)/|keys.py")
    for file in (each for each in files if not unmasked.search(str(each))):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.JoinedStr | ast.Constant):
                parts = (getattr(each, "value", "") for each in getattr(node, "values", [node]))
                text = "".join(each if isinstance(each, str) else "word" for each in parts)
                damaged += [text] * (masked_text(text) != text)
    assert damaged == []
    with pytest.raises(InputError) as refusal:
        WebhookPolicy.parse(["example.com"], "")
    assert masked_text(str(refusal.value)) == str(refusal.value)


def test_the_quick_test_for_secrets_sees_every_maskable_text_and_no_name():
    responses = [
        each.output_type
        for each in control_pb2.DESCRIPTOR.services_by_name["ControlService"].methods
    ]
    for kind in frozenset().union(*map(types_within, responses)):
        for field in () if kind.GetOptions().map_entry else filter(is_text, kind.fields):
            value = (
                {"name": "planted"}
                if field.message_type
                else ["planted"]
                if field.is_repeated
                else "planted"
            )
            found = b"planted" in maskable_bytes(GetMessageClass(kind)(**{field.name: value}))
            assert found == is_maskable(field), field.full_name
    reason = make_reason("A", parts=[make_reason("B", text="password=hunter2-hunter2")])
    assert "hunter2" not in str(masked(Pipeline(groups=[{"verdict": {"coded_reason": reason}}])))


def test_inputs_are_masked_one_by_one():
    inputs = ["--max-tokens 100", "--password", "7", "--password pw 8"]
    shown = masked(PipelineConfig(trace={"inputs": inputs}))
    assert shown.trace.inputs == [*inputs[:3], f"--password {MASK} 8"]


def test_a_password_that_is_a_common_word_changes_no_name_path_or_flag():
    command = {
        "args": ["java", "-Dpassword=shop", "-Dpin=1024", "shop"],
        "working_directory": "/shop",
    }
    verdict = {"flags": ["-XX:ParallelGCThreads=1024"], "reason": "shop is 1024"}
    group = {"name": "shop", "verdict": verdict}
    shown = masked(Pipeline(id="shop", config={"command": command}, groups=[group]))
    command["args"][1:3] = f"-Dpassword={MASK}", f"-Dpin={MASK}"
    verdict["reason"] = f"{MASK} is {MASK}"
    assert shown == Pipeline(id="shop", config={"command": command}, groups=[group])


PIECES = ["password", "=", ": ", " ", "'", '"', "--token", "a://b:", "@", "x", "Qw3rty99", "&", "*"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=4))
def test_masking_twice_changes_nothing_so_an_export_keeps_its_checksum(words):
    failure = {"message": " ".join(words)}
    record = Pipeline(config={"command": {"args": words}}, groups=[{"failure": failure}])
    once = masked(record, frozenset({"x", "Qw3rty99"}))
    assert masked(once, frozenset({"x", "Qw3rty99"})) == once


def test_a_reference_is_filled_in_for_a_run_and_left_to_the_shell_in_a_verdict():
    args = ["java", "-Da={env:A} b", "-Dlog=${env:A}", "{env:A}"]
    filled = with_variables(PipelineConfig(command={"args": args}), {"A": "{env:B}"})
    assert filled.command.args == ["java", "-Da={env:B} b", "-Dlog=${env:A}", "{env:B}"]
    assert for_shell(args) == """java -Da="$A"' b' '-Dlog=${env:A}' "$A\""""
    with pytest.raises(InputError, match=r"\{env:A} can't be filled in"):
        with_variables(PipelineConfig(command={"args": args}), {})
