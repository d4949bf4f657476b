"""Parses JFR's method filters, such as pkg.Class::method;pkg.Class;::method;@pkg.Annotation."""

import re

_NAME = r"(?:[^\W\d]|\$)[\w$]*"
_CLASS = rf"{_NAME}(?:\.{_NAME})*"
_METHOD = rf"::(?:{_NAME}|<init>|<clinit>)"
_ENTRY = re.compile(rf"@?{_CLASS}|(?:{_CLASS})?{_METHOD}")


def entries_of(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(";"))))


def is_entry(text: str) -> bool:
    return bool(_ENTRY.fullmatch(text))


def check_filter(text: str) -> None:
    """Raise ValueError if a JFR filter is malformed. JFR would accept it, and time nothing."""
    for entry in entries_of(text):
        if "*" in entry:
            raise ValueError(f"JFR has no wildcards, as in {entry[:100]!r}; name the package")
        if not is_entry(entry):
            raise ValueError(f"{entry[:100]!r} is no pkg.Class::method, pkg.Class or ::method")


def is_package(name: str) -> bool:
    return bool(re.fullmatch(_CLASS, name))


def check_package(name: str) -> None:
    if not is_package(name):
        raise ValueError(f"{name[:100]!r} is not the name of a package, such as com.example")


def entries_for(method: str) -> set[str]:
    """Return the JFR filter entries that match a method, other than those for annotations."""
    owner, _, name = method.rpartition("::")
    return {method, owner, f"::{name}"}
