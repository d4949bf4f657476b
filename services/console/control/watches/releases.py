"""Names, completes and validates the releases of a watch's service."""

from groningen.config.checks.violations import Violations
from groningen.config.launches import check_launch, launch_in, with_launch
from groningen.config.watches import group_of
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.watch_pb2 import Release
from groningen.v1.watch_record_pb2 import WatchRecord

INITIAL = "initial"
MAX_NAME_LENGTH = 100
_MAX_BYTES = 16 * 1024
_DIGEST_NAME_LENGTH = 12


def default_name(release: Release) -> str:
    by_content = release.image[-MAX_NAME_LENGTH:] or release.artifact_digest[:_DIGEST_NAME_LENGTH]
    return by_content or INITIAL


def with_full_launch(record: WatchRecord, release: Release) -> Release:
    """Return the release with its unset launch fields filled from the watch's configuration."""
    config = record.work.config if record.HasField("work") else record.watch.config
    launch = launch_in(with_launch(group_of(config).config, release))
    fields = {field.name: value for field, value in launch.ListFields()}
    return Release(name=release.name, artifact_digest=release.artifact_digest, **fields)


def check_release(release: Release, snapshot: PipelineConfig) -> None:
    """Raise ConfigError if an announced release is invalid."""
    found = Violations()
    if not (0 < len(release.name) <= MAX_NAME_LENGTH and release.name.isprintable()):
        found.add("release.name", f"a name has 1 to {MAX_NAME_LENGTH} printable characters")
    if release.ByteSize() > _MAX_BYTES:
        found.add("release", f"a release is up to {_MAX_BYTES // 1024} kB")
    if release.artifact_digest:
        found.add("release.artifact_digest", "the watch reads that from its artifacts")
    check_launch("release", release, snapshot, found)
    found.raise_any()
