"""The options with which HotSpot lists a program's classes, archives them, and uses the archive.

An archive is dumped from a list of classes, so that rebuilding it needs no run of the program. From
JDK 24 on its classes are linked ahead of time, as those of an AOT cache are. Unlike such a cache it
holds no machine code, which can crash another CPU, and the JVM checks it against the jars, which
25.0.3 doesn't do for a cache (JDK-8377932).
"""

import itertools
import re
from collections.abc import Mapping, Sequence

from groningen.hotspot.flags import HEAP, UNLOCK_EXPERIMENTAL, merged_settings, settings_of
from groningen.hotspot.versions import feature_release
from groningen.sizes import GIB, parse_size

CLASS_PATH = "-cp"
MAIN_MODULE = "--module"
# With this a JVM refuses to start if it can't use its archive.
REQUIRE_ARCHIVE = "-Xshare:on"

_MODULE_PATH = "--module-path"
_FIRST_RELEASE = 11
_FIRST_TO_LINK = 24
_MAX_CLASS_PATH_LENGTH = 100_000
_MAX_COMPRESSED_HEAP = 32 * GIB
# The owner has an archive already, or changes classes in a way that an archive doesn't allow.
_OBSTACLE = re.compile(
    r"(^| )(-Xshare:|-XX:\S?(AOT|SharedArchive|ArchiveClasses|DumpLoadedClass|AutoCreateShared)"
    r"|-javaagent|-agent(lib|path)|-Xbootclasspath|-Djava.system.class.loader"
    r"|--(patch-module|upgrade-module-path|limit-modules))"
)
_MODULE_OPTION = re.compile(r"--(add-(modules|opens|exports|reads)|enable-native-access)=\S+")
_OPTIONS_OF_PROPERTIES = {
    "java.class.path": CLASS_PATH,
    "jdk.module.path": _MODULE_PATH,
    "jdk.module.main": MAIN_MODULE,
}
# A JVM can use only an archive that was dumped with the same values of these.
_LAYOUT = {
    *("UseCompactObjectHeaders", "UseCompressedOops", "UseCompressedClassPointers"),
    *("ObjectAlignmentInBytes", "CompactStrings"),
}


def class_options(version: str, arguments: str, properties: Mapping[str, str]) -> list[str]:
    """Return the options that say where a JVM's classes are, or none if they can't be archived."""
    is_huge = len(properties.get("java.class.path", "")) > _MAX_CLASS_PATH_LENGTH
    if is_huge or _OBSTACLE.search(arguments) or feature_release(version) < _FIRST_RELEASE:
        return []
    named = ((option, properties.get(name)) for name, option in _OPTIONS_OF_PROPERTIES.items())
    places = [word for option, value in named if value for word in (option, value)]
    return [*filter(_MODULE_OPTION.fullmatch, arguments.split()), *places] if places else []


def class_path(options: Sequence[str]) -> list[str]:
    """Return the entries of the class path among `class_options`."""
    return _entries(options, CLASS_PATH)


def module_path(options: Sequence[str]) -> list[str]:
    """Return the entries of the module path among `class_options`."""
    return _entries(options, _MODULE_PATH)


def _entries(options: Sequence[str], name: str) -> list[str]:
    given = dict(itertools.pairwise(options))
    return given[name].split(":") if name in given else []


def with_class_path(options: Sequence[str], text: str) -> list[str]:
    """Return the options with another class path, if they have one."""
    before = ["", *options]
    return [text if before[n] == CLASS_PATH else word for n, word in enumerate(options)]


def listing_flag(list_file: str) -> str:
    """Return the flag that makes a JVM write the names of the classes that it loads."""
    return f"-XX:DumpLoadedClassList={list_file}"


def layout_flags(version: str, flags: Sequence[str]) -> list[str]:
    """Return the flags with which to dump an archive for a JVM that runs with `flags`."""
    settings = merged_settings(flags)
    layout = {name: flag for flag in flags for name in settings_of(flag).keys() & _LAYOUT}
    if (parse_size(settings.get(HEAP, "")) or 0) >= _MAX_COMPRESSED_HEAP:
        layout["UseCompressedOops"] = "-XX:-UseCompressedOops"
    unlock = [UNLOCK_EXPERIMENTAL] * (UNLOCK_EXPERIMENTAL in flags and bool(layout))
    if settings.get("UseZGC") == "true":
        return [*unlock, *layout.values(), "-XX:+UseZGC"]
    # Under G1 the dump includes objects, which the other collectors can load too.
    linking = ["-XX:+AOTClassLinking"] * (feature_release(version) >= _FIRST_TO_LINK)
    return [*unlock, *layout.values(), "-XX:+UseG1GC", *linking]


def dump_flags(list_file: str, archive_file: str) -> list[str]:
    """Return the flags that make a JVM archive the listed classes, and exit."""
    files = [f"-XX:SharedClassListFile={list_file}", f"-XX:SharedArchiveFile={archive_file}"]
    # It warns of each class that it leaves out, which does no harm.
    return ["-Xshare:dump", "-Xlog:all=error", *files]


def usage_flags(archive_file: str) -> list[str]:
    """Return the flags with which a JVM uses an archive, or runs without it if it is stale."""
    # The warning about a stale archive would go among the program's output.
    return [f"-XX:SharedArchiveFile={archive_file}", "-Xlog:cds=off"]
