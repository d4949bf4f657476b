"""The texts that say why a block's servers don't take turns."""

from groningen.formatting.templates import Template

TEMPLATES: dict[str, Template] = {
    "NO_OVERLAP": (
        "Only one copy of the program runs at a time, as {cause}. If two copies can't harm each "
        "other, --overlap lets them take turns, which gives a verdict sooner."
    ),
    "SHARES_FILE": "it writes {path}",
    "SHARES_LOCK": "it locks {path}",
    "SHARES_PORT": "it listens on {address}",
    "SHARES_SERVICE": "it connects to {address}",
    "SHARES_IPC": "it uses a semaphore, a message queue or shared memory under a fixed key",
    "SHARES_BY_COMMAND": lambda is_prepare: (
        f"its {'prepare' if is_prepare else 'check'} command may need a run's files to itself"
    ),
    "SHARES_BY_FLAGS": "the flags of both arms may name a file or a port",
    "SHARING_UNKNOWN": "the files and ports that it uses couldn't be recorded",
}
