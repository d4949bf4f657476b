"""Manages resctrl groups, which give tasks a part of the L3 cache and of memory bandwidth."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from groningen.allocation import Rdt, RdtSupport
from groningen.services.executor.isolation import kernel_files, schemata
from groningen.services.executor.isolation.mounts import Mount
from groningen.services.executor.isolation.ownership import group_name, remove_abandoned
from groningen.services.executor.isolation.schemata import L3, MB, Schemata


@dataclass(frozen=True)
class Layout:
    # The name of each task's group, by task id.
    group_of: dict[str, str]
    # The cache and bandwidth settings of each group, by name.
    schemata: dict[str, Schemata]


class Resctrl:
    """The resctrl groups of this executor's tasks. Methods block and raise OSError."""

    def __init__(self, mount: Mount) -> None:
        self._root = mount.folder
        self._group_of: dict[str, str] = {}
        self._prefix = group_name("")
        self._first_defaults: Schemata = {}
        self.support = _support(mount)
        remove_abandoned(self._root)

    def set_defaults(self, defaults: Schemata) -> None:
        """Apply these limits to every process that is in no resctrl group, until `close`."""
        current = _read(self._root)
        _write(self._root, defaults)
        self._first_defaults = {key: current[key] for key in defaults}

    def close(self) -> None:
        _write(self._root, self._first_defaults)
        self._first_defaults = {}

    def read(self, task_id: str, thread_ids: list[int]) -> Rdt | None:
        if (name := self._group_of.get(task_id)) is None:
            return None
        folder = self._folder(name)
        if thread_ids and set(thread_ids).isdisjoint(kernel_files.numbers(folder / "tasks")):
            return None
        current = _read(folder)
        return Rdt(name, schemata.line_of(L3, current), schemata.line_of(MB, current))

    def joining_files(self, task_id: str) -> list[Path]:
        name = self._group_of.get(task_id)
        return [self._folder(name) / "tasks"] if name else []

    def layout(self, without: str = "") -> Layout:
        group_of = {task: name for task, name in self._group_of.items() if task != without}
        return Layout(group_of, {name: _read(self._folder(name)) for name in group_of.values()})

    def plan(self, asked: Mapping[str, Rdt]) -> Layout:
        """Return the groups that the requests need, without creating them. Raises ValueError."""
        group_of = self._group_of | {task: rdt.name or task for task, rdt in asked.items()}
        wanted: dict[str, Schemata] = {name: {} for name in group_of.values()}
        for task, rdt in asked.items():
            for key, value in schemata.checked(rdt, self.support).items():
                if wanted[group_of[task]].setdefault(key, value) != value:
                    raise ValueError(f"the RDT group {rdt.name} is given two values for {key[0]}")
        others = [each for each in self._groups() if not each.name.startswith(self._prefix)]
        if len(wanted) > (room := self.support.closid_count - 1 - len(others)):
            raise ValueError(f"{len(wanted)} RDT groups are too many: there are CLOSids for {room}")
        return Layout(group_of, wanted)

    def apply(self, layout: Layout, threads_of: Callable[[str], list[int]]) -> None:
        # Remove unused groups first, to free their CLOSids. Their threads return to the root group.
        for folder in set(self._groups()) - set(map(self._folder, layout.schemata)):
            if folder.name.startswith(self._prefix):
                kernel_files.remove_group(folder)
        self._group_of = layout.group_of
        for name, wanted in layout.schemata.items():
            if not self._folder(name).exists():
                kernel_files.make_group(self._folder(name))
            _write(self._folder(name), wanted)
        for task, name in layout.group_of.items():
            members = self._folder(name) / "tasks"
            for thread in set(threads_of(task)).difference(kernel_files.numbers(members)):
                with contextlib.suppress(ProcessLookupError):
                    kernel_files.write(members, thread)

    def _folder(self, name: str) -> Path:
        return self._root / (self._prefix + name)

    def _groups(self) -> list[Path]:
        return [file.parent for file in self._root.glob("*/schemata")]


def _read(folder: Path) -> Schemata:
    return schemata.parse(kernel_files.read(folder / "schemata"))


def _write(folder: Path, wanted: Schemata) -> None:
    """Write the values that differ to a group's schemata file. The kernel keeps the others."""
    changes = dict(wanted.items() - _read(folder).items())
    for resource in (L3, MB):
        if line := schemata.line_of(resource, changes):
            kernel_files.write(folder / "schemata", line)


def _support(mount: Mount) -> RdtSupport:
    info, present = mount.folder / "info", _read(mount.folder)

    def number(name: str, base: int = 10) -> int:
        return int(kernel_files.read(info / name) or "0", base)

    return RdtSupport(
        closid_count=min((int(each.read_text()) for each in info.glob("*/num_closids")), default=1),
        l3_domains=frozenset(domain for resource, domain in present if resource == L3),
        cbm_mask=number("L3/cbm_mask", 16),
        min_cbm_bits=number("L3/min_cbm_bits"),
        mb_domains=frozenset(domain for resource, domain in present if resource == MB),
        min_bandwidth=number("MB/min_bandwidth"),
        bandwidth_gran=number("MB/bandwidth_gran"),
        in_megabytes="mba_MBps" in mount.options,
        sparse_masks=bool(number("L3/sparse_masks")),
    )
