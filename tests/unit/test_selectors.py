import pytest

from groningen.config.syntax.selectors import parse_selector


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("a:b", True),
        ('a { code = "500" , }', True),
        ('a{code=~"5"}', False),
        ('a{code=~"4..|5..",code!="501"}', True),
        ("a{code!~'5..'}", False),
        ('a{code="5.."}', False),
        ('a{absent=""}', True),
        (r'a{code=~"\\d+",code=~`\d+`,path="\"{\x41},\n"}', True),
    ],
)
def test_selectors(selector, matches):
    assert parse_selector(selector).matches({"code": "500", "path": '"{A},\n'}) == matches


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ("", "isn't a series name"),
        ("rate(a[1m])", "isn't a series name"),
        ("a{code=500}", "a quoted value"),
        ('a{b="1" c="2"}', "commas"),
        ('a{b=~"("}', "regular expression for b"),
        (r'a{b=~"\d"}', "isn't an escape"),
    ],
)
def test_wrong_selectors(selector, words):
    with pytest.raises(ValueError, match=words):
        parse_selector(selector)
