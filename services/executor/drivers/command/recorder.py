"""Records which methods a traced trial calls, or which classes it loads."""

import asyncio
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

from groningen.config.traces import MAX_CLASS_COUNT
from groningen.errors import MeasurementError
from groningen.services.executor.drivers.command import jfr
from groningen.tracing.filters import is_entry
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.trace_pb2 import TRACING_SURVEY, Recording

_LOADED = re.compile(r"^(\S+) source: (.+)$", re.M)
_WEB_FOLDER = re.compile(r"^(BOOT|WEB)-INF/classes/")


class Recorder:
    """Supplies a traced trial's JVM flags and reads its recording. Other trials have neither."""

    def __init__(self, spec: TrialSpec, folder: Path) -> None:
        self.flags: list[str] = []
        self.recording: Recording | None = None
        # Why a batch job's recording couldn't be read, or "".
        self.problem = ""
        self._spec = spec
        self._folder = folder
        self._is_survey = spec.trial.tracing == TRACING_SURVEY
        self._java_home = spec.profile.java_home
        self._opened_pid = 0
        if self._is_survey:
            self.flags = [f'-Xlog:class+load:file="{folder}/classes-%p.log":none:filecount=0']
        elif spec.trial.tracing:
            self.flags = jfr.prepare(folder, ";".join(spec.traced_names))

    async def read_runs(self, pids: Sequence[int]) -> None:
        """Read a finished batch job's recordings into `recording`, once, or else set `problem`."""
        if self.flags and pids and not (self.recording or self.problem):
            try:
                await (self._survey(pids[-1]) if self._is_survey else self._add_up(pids))
            except MeasurementError as error:
                self.problem = str(error)

    async def _add_up(self, pids: Sequence[int]) -> None:
        whole = jfr.Timings()
        for pid in pids:
            part = await jfr.read(self._java_home, self._folder / jfr.RECORDING.format(pid))
            whole.calls += part.calls
            whole.nanoseconds += part.nanoseconds
            whole.seconds += part.seconds
            whole.startup_seconds = part.startup_seconds
        self._keep(whole)

    async def mark_window(self, pids: Sequence[int]) -> None:
        """Record a server's methods. Call this as its measurement starts, and again as it ends.

        `recording` then holds the method timings between the two calls, or the list of classes if
        the trial only surveys those. Raises MeasurementError.
        """
        if not (self.flags and pids):
            return
        pid = pids[-1]
        is_start, self._opened_pid = pid != self._opened_pid, pid
        files = [self._folder / f"{name}-{pid}.jfr" for name in ("start", "end")]
        if self._is_survey:
            await self._survey(pid)
            return
        await jfr.dump(self._java_home, pid, files[0 if is_start else 1])
        if not is_start:
            start, end = [await jfr.read(self._java_home, each) for each in files]
            end.calls -= start.calls
            end.nanoseconds -= start.nanoseconds
            end.seconds -= start.seconds
            self._keep(end)

    async def _survey(self, pid: int) -> None:
        main, packages = self._spec.profile.main, self._spec.traced_names
        try:
            classes = await asyncio.to_thread(_classes_of, self._folder, pid, main, packages)
        except (OSError, zipfile.BadZipFile) as error:
            raise MeasurementError(f"its classes can't be listed: {error}") from None
        self.recording = Recording(classes=classes)

    def _keep(self, timings: jfr.Timings) -> None:
        methods = sorted(timings.calls)
        self.recording = Recording(
            methods=methods,
            call_counts=[timings.calls[each] for each in methods],
            method_seconds=[timings.nanoseconds[each] / 1e9 for each in methods],
            seconds=timings.seconds,
            startup_seconds=timings.startup_seconds,
        )


def _classes_of(folder: Path, pid: int, main: str, packages: Sequence[str]) -> list[str]:
    """List the classes in the packages or, with no packages, in the main class's jar or folder.

    JFR's filters have no wildcards. Classes that this run didn't load are listed too, since other
    inputs load them. The list is cut at one more than MAX_CLASS_COUNT, to show an excess.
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
