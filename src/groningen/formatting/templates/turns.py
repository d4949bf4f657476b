"""The texts that say why a block's runs don't take turns."""

from groningen.formatting.templates import Template

TEMPLATES: dict[str, Template] = {
    "TURNS_ENDED": "trial {number} shows that the runs can't take turns: {cause}",
    "TURN_LOST": "its runs take turns, and trial {number} doesn't count: {cause}",
    "FAILED_IN_TURNS": "it failed beside the other run ({cause})",
    "LESS_WORK_IN_TURNS": "it used much less CPU time than a run alone",
    "IDLE_IN_TURNS": "it sleeps or waits for {share:.0%} of its time",
}
