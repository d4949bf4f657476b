"""Handles the buttons on a watch's page."""

from starlette.responses import RedirectResponse, Response

from groningen.client import AsyncClient
from groningen.config.checks.violations import Violations
from groningen.errors import GroningenError, InputError
from groningen.services.console.web.access import Visit
from groningen.services.console.web.forms import (
    errors_by_field,
    read_text_fields,
    split_command,
    whole_number,
)
from groningen.services.console.web.pages import watches
from groningen.services.console.web.pages.login import current_path
from groningen.services.console.web.rendering import Page
from groningen.services.console.web.statuses import status_of
from groningen.v1.watch_pb2 import Release

_TEXTS = ("name", "image", "working_directory", "java_home")
# Each form field is named after its path in the request.
_FIELDS = [f"release.{name}" for name in (*_TEXTS, "args")]


async def submit(visit: Visit) -> Page | Response:
    submitted = await read_text_fields(visit)
    try:
        await _perform(visit.client, visit.request.path_params["id"], submitted)
    except GroningenError as error:
        page = await watches.show(visit)
        page.data |= {"submitted": submitted, "field_errors": errors_by_field(error, _FIELDS)}
        page.status = status_of(error)
        return page
    is_gone = submitted["action"] == "delete"
    return RedirectResponse("/watches" if is_gone else current_path(visit.request), 303)


async def _perform(client: AsyncClient, name: str, submitted: dict[str, str]) -> None:
    match submitted.get("action"):
        case "pause":
            await client.pause_watch(name)
        case "resume":
            await client.resume_watch(name)
        case "delete":
            await client.delete_watch(name)
        case "acknowledge":
            await client.acknowledge_alarms(
                name, [whole_number(submitted.get("alarm", ""), "an alarm")]
            )
        case "announce":
            await client.announce_release(name, _release(submitted))
        case _:
            raise InputError("there is no such action")


def _release(submitted: dict[str, str]) -> Release:
    release, found = Release(), Violations()
    for name in _TEXTS:
        setattr(release, name, submitted.get(f"release.{name}", "").strip())
    try:
        release.args.extend(split_command(submitted.get("release.args", "")))
    except InputError as error:
        found.add("release.args", str(error))
    found.raise_any()
    return release
