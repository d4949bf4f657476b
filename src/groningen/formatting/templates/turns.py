"""The texts that say why a block's runs don't take turns."""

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
    "TURNS_ENDED": "trial {number} shows that the runs can't take turns: {cause}",
    "TURN_LOST": "its runs take turns, and trial {number} doesn't count: {cause}",
    "FAILED_IN_TURNS": "it failed beside the other run ({cause})",
    "LESS_WORK_IN_TURNS": "it used much less CPU time than a run alone",
    "CPU_IN_TURNS": "the ratio of the arms' CPU times is unlike that of their runs alone",
    "IDLE_IN_TURNS": "it sleeps or waits for {share:.0%} of its time",
}
