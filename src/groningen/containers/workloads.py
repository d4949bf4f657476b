import re
from typing import NamedTuple, Self

_KINDS = {
    **dict.fromkeys(("deployment", "deployments", "deploy"), "Deployment"),
    **dict.fromkeys(("statefulset", "statefulsets", "sts"), "StatefulSet"),
}
_NAME = r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?"


class WorkloadName(NamedTuple):
    namespace: str
    kind: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse NAMESPACE/KIND/NAME. Raises ValueError for any other text."""
        match = re.fullmatch(f"({_NAME})/([A-Za-z]+)/({_NAME})", text)
        if match is None or match[2].lower() not in _KINDS:
            raise ValueError(
                "a workload is NAMESPACE/deployment/NAME or NAMESPACE/statefulset/NAME, "
                f"not {text[:100]!r}"
            )
        return cls(match[1], _KINDS[match[2].lower()], match[3])

    @property
    def resource(self) -> str:
        return f"{self.kind.lower()}s"

    def __str__(self) -> str:
        return f"{self.namespace}/{self.kind.lower()}/{self.name}"
