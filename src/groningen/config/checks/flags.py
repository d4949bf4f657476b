"""Checks flags that an owner has written out."""

import re
from collections.abc import Sequence

from groningen.config.checks.violations import Violations
from groningen.hotspot.flags import settings_of


def check_flags(field: str, flags: Sequence[str], found: Violations) -> None:
    found.between(field, "the number of flags", len(flags), 1, 100)
    for flag in flags:
        if len(flag) > 200 or not settings_of(flag):
            # A value, or a word that is no option, could be a secret.
            name = re.match(r"-[\w:.+-]{0,100}=?", flag)
            what = repr(name[0]) if name else "other arguments"
            found.add(field, f"only -Xmx, -Xms, -Xmn and -XX flags go here, not {what}")
