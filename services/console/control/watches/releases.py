"""A release, as a change to what a watch's pipelines run."""

from groningen.config.checks.violations import Violations
from groningen.config.launches import check_launch
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.watch_pb2 import Release

INITIAL = "initial"
MAX_NAME_LENGTH = 100
_MAX_BYTES = 16 * 1024
_DIGEST_NAME_LENGTH = 12


def default_name(release: Release) -> str:
    by_content = release.image[-MAX_NAME_LENGTH:] or release.artifact_digest[:_DIGEST_NAME_LENGTH]
    return by_content or INITIAL


def check_release(release: Release, snapshot: PipelineConfig) -> None:
    """Of one that is announced. Raises ConfigError."""
    found = Violations()
    if not (0 < len(release.name) <= MAX_NAME_LENGTH and release.name.isprintable()):
        found.add("release.name", f"a name has 1 to {MAX_NAME_LENGTH} printable characters")
    if release.ByteSize() > _MAX_BYTES:
        found.add("release", f"a release is up to {_MAX_BYTES // 1024} kB")
    if release.artifact_digest:
        found.add("release.artifact_digest", "the watch reads that from its artifacts")
    check_launch("release", release, snapshot, found)
    found.raise_any()
