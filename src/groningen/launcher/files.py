"""Reads and writes one managed subject's files in the settings directory. N is its index.

N                   its settings, while it is in a trial
N.status            its launcher's latest report
N.permit-ID         there while it is being restarted
N.trial-ID/run-M/   the logs and the last report of each start within a trial

Only the Unix user who owns them may read them, as a JVM's logs hold its arguments.
"""

import contextlib
import math
import os
import struct
import time
import zlib
from pathlib import Path

from google.protobuf.message import DecodeError

from groningen.v1.jvm_pb2 import ExperimentArgs, LaunchTerms
from groningen.v1.launch_pb2 import LaunchReport

# A launcher reports at least this often.
HEARTBEAT_SECONDS = 5
_SILENT_SECONDS = 6 * HEARTBEAT_SECONDS
_MAX_FILE_BYTES = 1 << 20
_CHECKSUM_BYTES = ExperimentArgs(checksum=0).ByteSize()
# The ACL u::rwx,g::---,o::--- as Linux stores it: a version, then each entry's tag, rights and id.
_OWNER_ONLY_ACL = struct.pack("<I" + 3 * "HHi", 2, 0x01, 7, -1, 0x04, 0, -1, 0x20, 0, -1)


class InvalidSettingsError(Exception):
    """A settings file is unreadable, corrupt or invalid, and must not be applied."""


class SubjectFiles:
    def __init__(self, settings: Path) -> None:
        self.settings = settings
        self.status = Path(f"{settings}.status")

    def read_settings(self) -> ExperimentArgs | None:
        """Return the subject's settings, or None if it has no file. Raises InvalidSettingsError."""
        try:
            data = read_file(self.settings)
            args = ExperimentArgs.FromString(data)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InvalidSettingsError(f"it can't be read: {error.strerror}") from None
        except DecodeError:
            raise InvalidSettingsError("it is damaged") from None
        is_whole = args.HasField("checksum") and args.checksum == zlib.crc32(data[_CHECKSUM_BYTES:])
        if not (is_whole and args.HasField("terms")):
            is_old_format = args.args and not (args.HasField("checksum") or args.flags)
            raise InvalidSettingsError("it has no deadline" if is_old_format else "it is damaged")
        if not math.isfinite(args.terms.expire_unix_seconds):
            raise InvalidSettingsError("it has no deadline")
        return args

    def write_settings(self, args: ExperimentArgs) -> None:
        body = args.SerializeToString()
        checksum = ExperimentArgs(checksum=zlib.crc32(body)).SerializeToString()
        self.write(self.settings, checksum + body)

    def expire(self) -> None:
        """Write expired settings, so that the launcher restores the JVM's own flags at once."""
        self.write_settings(ExperimentArgs(terms=LaunchTerms(expire_unix_seconds=1)))

    def read_status(self) -> LaunchReport | None:
        return read_report(self.status)

    def running(self) -> LaunchReport | None:
        """Return the launcher's last report, or None if it is stale or the command has exited."""
        try:
            is_recent = time.time() - self.status.stat().st_mtime < _SILENT_SECONDS
        except OSError:
            return None
        report = self.read_status()
        return report if is_recent and report and not report.HasField("exit_status") else None

    def trial_folder(self, trial_id: str) -> Path:
        return Path(f"{self.settings}.trial-{trial_id}")

    def trial_folders(self) -> list[Path]:
        return list(self.settings.parent.glob(self.trial_folder("*").name))

    def write(self, path: Path, data: bytes) -> None:
        """Replace one of the subject's files atomically."""
        temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
        try:
            descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(descriptor, "wb") as file:
                self._set_permissions(descriptor, 0o600)
                file.write(data)
            temporary.replace(path)
        except OSError:
            temporary.unlink(missing_ok=True)
            raise

    def make_folder(self, path: Path) -> None:
        """Create a folder that only its owner may enter."""
        path.mkdir(0o700)
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            self._set_permissions(descriptor, 0o700)
            # Where ACLs work, the files that a JVM creates here are private whatever its umask.
            with contextlib.suppress(OSError):
                os.setxattr(descriptor, "system.posix_acl_default", _OWNER_ONLY_ACL)
        finally:
            os.close(descriptor)

    def _set_permissions(self, descriptor: int, mode: int) -> None:
        """Set a new file's mode and, if running as root, give the file to the service's user."""
        os.fchmod(descriptor, mode)
        if os.geteuid() == 0:
            paths = (self.status, self.settings.parent)
            owners = (path.stat().st_uid for path in paths if path.exists())
            os.fchown(descriptor, next(filter(None, owners), 0), -1)


def subject_indexes(directory: Path) -> list[int]:
    stems = {path.name.partition(".")[0] for path in directory.iterdir()}
    return sorted(int(stem) for stem in stems if stem.isascii() and stem.isdigit())


def run_folder(trial_folder: Path, number: int) -> Path:
    return trial_folder / f"run-{number}"


def start_count(trial_folder: Path) -> int:
    return len(list(trial_folder.glob("run-*")))


def report_path(run: Path) -> Path:
    return run / "report"


def is_on_own_flags(report: LaunchReport) -> bool:
    return not (report.trial_folder or report.flags)


def read_report(path: Path) -> LaunchReport | None:
    try:
        report = LaunchReport.FromString(read_file(path))
    except (OSError, DecodeError):
        return None
    return report if report.start_id else None


def read_file(path: Path) -> bytes:
    """Read a small file without blocking, even if it is a pipe."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.read(descriptor, _MAX_FILE_BYTES)
    finally:
        os.close(descriptor)
