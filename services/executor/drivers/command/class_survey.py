"""Lists a program's classes by name, because JFR's filters have no wildcards.

A run's log shows the jars and folders that its classes came from. All the classes in those places
are listed, since other inputs load other classes.
"""

import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

from groningen.config.traces import MAX_CLASS_COUNT
from groningen.tracing.filters import is_entry

_LOADED = re.compile(r"^(\S+) source: (.+)$", re.M)
_WEB_FOLDER = re.compile(r"^(BOOT|WEB)-INF/classes/")


def survey_flag(folder: Path) -> str:
    """Return the JVM flag that logs each loaded class to a file in the folder."""
    return f'-Xlog:class+load:file="{folder}/classes-%p.log":none:filecount=0'


def classes_of(folder: Path, pid: int, main: str, packages: Sequence[str]) -> list[str]:
    """List the classes in the packages or, with no packages, in the main class's jar or folder.

    The list is cut at one more than MAX_CLASS_COUNT, so that the caller can see an excess.
    """
    loaded = dict(_LOADED.findall((folder / f"classes-{pid}.log").read_text(errors="replace")))
    prefixes = tuple(f"{each}." for each in packages)
    if packages:
        names = {name for name in loaded if name.startswith(prefixes)}
        sources = {source for source in loaded.values() if source.startswith("file:")}
    else:
        sources = _main_source(loaded, main)
        names = {name for name, source in loaded.items() if source in sources}
    for source in sources:
        listed = _listed(Path(unquote(source.removeprefix("file:"))))
        names.update(name for name in listed if name.startswith(prefixes or ""))
    return sorted(filter(is_entry, names))[: MAX_CLASS_COUNT + 1]


def _main_source(loaded: dict[str, str], main: str) -> set[str]:
    """Return the jar or folder of the main class, as a set of at most one.

    The first one loaded won't do: an agent's classes can come before the program's, and a class
    archive has the JDK's too.
    """
    files = [source for source in loaded.values() if source.startswith("file:")]
    jars = [source for source in files if unquote(source).endswith(f"/{main}")]
    return {loaded[main]} & set(files) if main in loaded else set((jars or files)[:1])


def _listed(place: Path) -> Iterable[str]:
    if place.is_dir():
        paths = [each.relative_to(place).as_posix() for each in place.rglob("*.class")]
    elif zipfile.is_zipfile(place):
        with zipfile.ZipFile(place) as jar:
            paths = [_WEB_FOLDER.sub("", e) for e in jar.namelist() if e.endswith(".class")]
    else:
        paths = []
    return (path.removesuffix(".class").replace("/", ".") for path in paths)
