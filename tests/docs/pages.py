"""The manual's pages, and the code on them."""

import re
import shlex
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)


def blocks(page, language):
    found = _BLOCK.findall(page.read_text())
    return [textwrap.dedent(code) for kind, code in found if kind == language]


def prose(page):
    return _BLOCK.sub("", page.read_text())


def commands(page):
    """The arguments of each `groningen` command, up to what the shell would take."""
    for block in blocks(page, "sh"):
        for line in re.findall(r"(?:^|\| )groningen (.*)", block.replace("\\\n", ""), re.M):
            yield shlex.split(re.split(r" (?:>|&|\|\|)", line)[0], comments=True)
