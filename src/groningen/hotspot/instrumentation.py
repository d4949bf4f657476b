"""The flags that make a JVM log its collections, its flags and how it ended."""

from pathlib import Path

from groningen.hotspot.flags import UNLOCK_DIAGNOSTIC, UNLOCK_EXPERIMENTAL, merged_settings
from groningen.v1.jvm_pb2 import JvmProfile

# A program that swallows an OutOfMemoryError skips work, and would look fast.
STRICT_ON_MEMORY = ("-XX:+ExitOnOutOfMemoryError", "-XX:-HeapDumpOnOutOfMemoryError")
_LEGACY_LOGGING = ("-XX:+PrintGCDetails", "-XX:+PrintGCTimeStamps", "-XX:-UseGCLogFileRotation")


def to_files(folder: Path, profile: JvmProfile | None) -> list[str]:
    """Return flags that make a JVM write its logs into the folder.

    Without a profile, return only the flags that every JDK accepts.
    """
    flags = [
        UNLOCK_DIAGNOSTIC,
        "-XX:+LogVMOutput",
        f"-XX:LogFile={folder}/vm-%p.log",
        "-XX:-DisplayVMOutput",
        "-XX:+PrintFlagsFinal",
        f"-XX:ErrorFile={folder}/crash-%p.log",
    ]
    if profile is None:
        return flags
    flags += STRICT_ON_MEMORY
    if profile.unified_logging:
        return [*flags, f'-Xlog:gc*:file="{folder}/gc-pid%p.log":uptime,level,tags:filecount=0']
    return [*flags, f"-Xloggc:{folder}/gc-%p.log", *_LEGACY_LOGGING]


def to_page_log(folder: Path) -> str:
    """Return the flag that makes a JVM with -Xlog write where its heap and tables are in memory."""
    return f'-Xlog:pagesize:file="{folder}/pages-%p.log":none:filecount=0'


def to_stdout(profile: JvmProfile | None) -> list[str]:
    """Return flags that make a JVM write its logs to standard output.

    Without a profile, return flags that every JDK accepts and that print all its settings.
    """
    # The last prints the line with which a JVM begins on stdout.
    flags = [UNLOCK_DIAGNOSTIC, "-XX:+PrintFlagsFinal", "-XX:+PrintCommandLineFlags"]
    if profile is None:
        # For the version, which later JDKs log. JDK 8 would refuse -Xlog.
        asking = ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+PrintGCDetails"]
        return [*flags, UNLOCK_EXPERIMENTAL, *asking]
    flags += STRICT_ON_MEMORY
    if profile.unified_logging:
        return [*flags, "-Xlog:gc*:stdout:uptime,level,tags"]
    return [*flags, "-Xloggc:/dev/stdout", *_LEGACY_LOGGING]


def reserved_names() -> set[str]:
    """Return the names of the instrumentation flags, which a candidate must not override."""
    flags = to_files(Path("/"), JvmProfile())
    return set(merged_settings([each for each in flags if each != UNLOCK_DIAGNOSTIC]))
