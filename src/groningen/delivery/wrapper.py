"""Writes a `java` wrapper that adds flags, for start scripts that option variables would break.

A JVM announces each option variable on standard error, and a script may mistake that line for the
first line of `java -version`.
"""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from groningen.hotspot.options import OPTIONS_WITH_A_VALUE

_HOME_VARIABLES = ("JAVA_HOME", "JRE_HOME")
_SCRIPT = """#!/bin/sh
state=options
for word do
  shift
  case $state:$word in
    value:*) state=options ;;
    options:-version|options:--version) state=done ;;
    {options_with_a_value}) state=value ;;
    options:-m|options:--module|options:--module=*|options:[!-]*)
      set -- "$@" {flags}; state=done ;;
  esac
  set -- "$@" "$word"
done
exec {java} "$@"
"""


def through_wrapper(
    environment: Mapping[str, str], flags: Sequence[str], folder: Path
) -> dict[str, str]:
    """Write `java` wrappers into a folder, and return an environment that points to them."""
    changed = dict(environment)
    for name in _HOME_VARIABLES:
        if name in environment and Path(environment[name], "bin/java").exists():
            changed[name] = str(_mirror(Path(environment[name]).absolute(), flags, folder / name))
    path = environment.get("PATH", os.defpath)
    if java := shutil.which("java", path=path):
        # A script may follow this link to find the JDK.
        home = _mirror(Path(java).resolve().parent.parent, flags, folder / "jdk", Path(java))
        (links := folder / "bin").mkdir()
        (links / "java").symlink_to(home / "bin/java")
        changed["PATH"] = os.pathsep.join([str(links), path])
    return changed


def _mirror(home: Path, flags: Sequence[str], mirror: Path, java: Path | None = None) -> Path:
    """Make a folder of links to a JDK's files, in which `bin/java` is the wrapper script."""
    (mirror / "bin").mkdir(parents=True)
    for entry in (*home.iterdir(), *home.glob("bin/*")):
        if (place := entry.relative_to(home)) not in (Path("bin"), Path("bin/java")):
            (mirror / place).symlink_to(entry)
    script = _SCRIPT.format(
        options_with_a_value="|".join(f"options:{each}" for each in sorted(OPTIONS_WITH_A_VALUE)),
        flags=shlex.join(flags),
        java=shlex.quote(str((java or home / "bin/java").absolute())),
    )
    (mirror / "bin/java").write_text(script)
    (mirror / "bin/java").chmod(0o700)
    return mirror
