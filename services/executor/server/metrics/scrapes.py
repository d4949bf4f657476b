"""Asks Prometheus whether it has scraped enough for a query's ranges."""

import re

# Such as requests_total{code=~"5.."}[60s].
_RANGE_SELECTOR = re.compile(
    r"""([a-zA-Z_:][\w:]*) \s* (\{ (?:[^}"]|"(?:[^"\\]|\\.)*")* \})? \s* (\[\w+\])""", re.VERBOSE
)
# These say where a series was scraped. Any other label's value may have yet to occur.
_TARGET_MATCHER = re.compile(
    r"""[{,] \s* ((?:job|instance|namespace|pod|container) \s* =~? \s*
    (?:"(?:[^"\\]|\\.)*"|'[^']*'))""",
    re.VERBOSE,
)


def scrape_count_queries(query: str) -> list[str]:
    """Return for each range in the query one that counts its scrapes.

    Such a query is empty if the target has no metric of that name.
    """
    queries = []
    for name, labels, span in _RANGE_SELECTOR.findall(query):
        series = f"{name}{{{','.join(_TARGET_MATCHER.findall(labels))}}}"
        queries.append(f"max(count_over_time({series}{span})) or 0 * count({series})")
    return list(dict.fromkeys(queries))
