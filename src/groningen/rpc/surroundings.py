"""What a service is given by the process that hosts it."""

from dataclasses import dataclass
from pathlib import Path

from groningen.rpc.peers import Peers
from groningen.store import Store


@dataclass(frozen=True)
class Surroundings:
    store: Store
    peers: Peers
    # The same after a restart if the process has a state folder.
    replica_name: str
    # Set when the services are embedded in one command, and serve nobody else.
    scope: str = ""
    # For the executor: where trials keep their files, and the drivers that it may use.
    work_folder: Path | None = None
    drivers: frozenset[str] = frozenset()
