import typer

from groningen.cli.options.common import DEFAULT_STATE, JsonOption, RedisOption, StateOption
from groningen.cli.views.terminal import print_json
from groningen.errors import GroningenError


def doctor(
    java: str = typer.Argument("java", metavar="[JAVA]", help="The java to look at."),
    state: StateOption = DEFAULT_STATE,
    redis: RedisOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check that this machine has what Groningen needs, and say how to fix what is missing."""
    import asyncio

    from groningen.cli.views.printing import Printer
    from groningen.host.checkup import check_machine

    checkup, printer = asyncio.run(check_machine(java, state, redis)), Printer()
    if as_json:
        print_json(checkup)
    for each in () if as_json else checkup.abilities:
        style = "" if each.available else "red" if each.required else "yellow"
        printer.say(f"{'yes' if each.available else 'NO':<5}{each.name:<12}{each.finding}", style)
        if each.remedy:
            printer.say(f"{'':<17}{each.remedy}")
    if lacking := [e.name for e in checkup.abilities if e.required and not e.available]:
        raise GroningenError(f"nothing can be tuned here without: {', '.join(lacking)}")
