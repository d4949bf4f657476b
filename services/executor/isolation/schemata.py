"""Parses and checks resctrl's cache and bandwidth lines, such as L3:0=ff;1=f0 and MB:0=50."""

import re

from groningen.allocation import Rdt, RdtSupport

# Keyed by resource and domain.
Schemata = dict[tuple[str, int], int]

L3, MB = "L3", "MB"
_ENTRIES = {L3: r"[0-9]{1,5}=(0x)?[0-9a-fA-F]{1,16}", MB: r"[0-9]{1,5}=[0-9]{1,10}"}
_EXAMPLES = {L3: "L3:0=ff;1=f0", MB: "MB:0=20;1=100"}


def parse(text: str) -> Schemata:
    """Parse schemata lines that are known to be well formed, ignoring all but L3 and MB."""
    found = {}
    for line in text.replace(" ", "").splitlines():
        resource, _, entries = line.partition(":")
        for entry in entries.split(";") if resource in _ENTRIES else ():
            domain, _, value = entry.partition("=")
            found[resource, int(domain)] = int(value, 16 if resource == L3 else 10)
    return found


def line_of(resource: str, schemata: Schemata) -> str:
    entries = [
        f"{domain}={value:x}" if resource == L3 else f"{domain}={value}"
        for (each, domain), value in sorted(schemata.items())
        if each == resource
    ]
    return f"{resource}:{';'.join(entries)}" if entries else ""


def checked(rdt: Rdt, support: RdtSupport | None) -> Schemata:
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
            if len(entries := parse(line)) < line.count("="):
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
