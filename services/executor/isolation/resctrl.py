"""Manages resctrl groups, which give tasks a part of the L3 cache and of memory bandwidth."""

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from groningen.allocation import Rdt, RdtSupport
from groningen.services.executor.isolation import kernel_files
from groningen.services.executor.isolation.topology import Mount

# The values of lines such as L3:0=ff;1=f0 and MB:0=50, keyed by resource and domain.
Schemata = dict[tuple[str, int], int]

L3, MB = "L3", "MB"
_ENTRIES = {L3: r"[0-9]{1,5}=(0x)?[0-9a-fA-F]{1,16}", MB: r"[0-9]{1,5}=[0-9]{1,10}"}
_EXAMPLES = {L3: "L3:0=ff;1=f0", MB: "MB:0=20;1=100"}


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
        self._prefix = kernel_files.group_name("")
        self._first_defaults: Schemata = {}
        self.support = _support(mount)
        kernel_files.remove_abandoned(self._root)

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
        return Rdt(name, _line_of(L3, current), _line_of(MB, current))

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
            for key, value in checked_schemata(rdt, self.support).items():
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
    return parse_schemata(kernel_files.read(folder / "schemata"))


def _write(folder: Path, wanted: Schemata) -> None:
    """Write the values that differ to a group's schemata file. The kernel keeps the others."""
    changes = dict(wanted.items() - _read(folder).items())
    for resource in (L3, MB):
        if line := _line_of(resource, changes):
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


def parse_schemata(text: str) -> Schemata:
    """Parse schemata lines that are known to be well formed, ignoring all but L3 and MB."""
    found = {}
    for line in text.replace(" ", "").splitlines():
        resource, _, entries = line.partition(":")
        for entry in entries.split(";") if resource in _ENTRIES else ():
            domain, _, value = entry.partition("=")
            found[resource, int(domain)] = int(value, 16 if resource == L3 else 10)
    return found


def _line_of(resource: str, schemata: Schemata) -> str:
    entries = [
        f"{domain}={value:x}" if resource == L3 else f"{domain}={value}"
        for (each, domain), value in sorted(schemata.items())
        if each == resource
    ]
    return f"{resource}:{';'.join(entries)}" if entries else ""


def checked_schemata(rdt: Rdt, support: RdtSupport | None) -> Schemata:
    """Return the lines' values as the kernel would round them. Raises ValueError if invalid."""
    schemata = {}
    for resource, line in ((L3, rdt.l3), (MB, rdt.mb)):
        if not line:
            continue
        entry = _ENTRIES[resource]
        if not re.fullmatch(f"{resource}:{entry}(;{entry})*", line):
            raise ValueError(f"{line[:100]!r} is not like {_EXAMPLES[resource]}")
        if support is None:
            raise ValueError(f"{line} needs resctrl, which isn't mounted on this host")
        domains = support.l3_domains if resource == L3 else support.mb_domains
        check = _checked_mask if resource == L3 else _checked_bandwidth
        try:
            if len(entries := parse_schemata(line)) < line.count("="):
                raise ValueError("it has a domain twice")
            for key, value in entries.items():
                if key[1] not in domains:
                    raise ValueError(f"this host has no {resource} domain {key[1]}")
                schemata[key] = check(value, support)
        except ValueError as error:
            raise ValueError(f"{line}: {error}") from None
    return schemata


def _checked_mask(mask: int, support: RdtSupport) -> int:
    if mask & ~support.cbm_mask:
        raise ValueError(f"the mask {mask:x} is not within {support.cbm_mask:x}")
    bits = f"{mask:b}".rstrip("0")
    if "0" in bits and not support.sparse_masks:
        raise ValueError(f"the bits of the mask {mask:x} are not contiguous")
    # The kernel counts only the lowest run of bits.
    if len(bits.rpartition("0")[2]) < (minimum := support.min_cbm_bits):
        where = " in its lowest run" if "0" in bits else ""
        raise ValueError(f"the mask {mask:x} has fewer than {minimum} bits{where}")
    return mask


def _checked_bandwidth(value: int, support: RdtSupport) -> int:
    if value < support.min_bandwidth:
        raise ValueError(f"the bandwidth {value} is below the least, {support.min_bandwidth}")
    if support.in_megabytes:
        return value
    # AMD's scale starts at 0, and is not in percent.
    if support.min_bandwidth and value > 100:
        raise ValueError(f"the bandwidth {value} is above 100 percent")
    return value + -value % (support.bandwidth_gran or 1)
