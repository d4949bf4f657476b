"""Runs the fixtures' programs, and waits for conditions."""

import shlex
import subprocess
import time


class FixtureError(Exception):
    pass


def run(*args, **options) -> str:
    """Gives the standard output. A failure quotes all that the program said."""
    words = [str(each) for each in args]
    try:
        done = subprocess.run(words, capture_output=True, text=True, **options)
    except FileNotFoundError:
        raise FixtureError(f"the system tests need {words[0]}, which is missing") from None
    if done.returncode:
        raise FixtureError(
            f"{shlex.join(words)} exited with status {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout


def wait_for(what: str, condition, seconds: float = 120):
    """Gives the condition's first true value. A program that fails in it means "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
            trouble = ""
        except FixtureError as error:
            trouble = f": {error}"
        if time.monotonic() > deadline:
            raise FixtureError(f"waited {seconds:g} s for {what}{trouble}")
        time.sleep(0.2)
