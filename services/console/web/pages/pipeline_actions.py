from starlette.responses import RedirectResponse, Response

from groningen.client import AsyncClient
from groningen.errors import GroningenError, InputError
from groningen.services.console.web.access import Visit
from groningen.services.console.web.forms import read_text_fields, whole_number
from groningen.services.console.web.pages import pipeline
from groningen.services.console.web.pages.login import current_path
from groningen.services.console.web.rendering import Page
from groningen.services.console.web.statuses import status_of


async def submit(visit: Visit) -> Page | Response:
    submitted = await read_text_fields(visit)
    try:
        await _perform(visit.client, visit.request.path_params["id"], submitted)
    except GroningenError as error:
        page = await pipeline.show(visit)
        page.data |= {"submitted": submitted, "error_message": str(error)}
        page.status = status_of(error)
        return page
    is_gone = submitted["action"] == "delete"
    return RedirectResponse("/" if is_gone else current_path(visit.request), 303)


async def _perform(client: AsyncClient, name: str, submitted: dict[str, str]) -> None:
    number = whole_number(submitted.get("generation", ""), "a generation")
    match submitted.get("action"):
        case "pause":
            await client.pause_pipeline(name)
        case "resume":
            await client.resume_pipeline(name)
        case "stop":
            await client.stop_pipeline(name)
        case "release":
            await client.release_generation(name, number)
        case "end":
            await client.end_generation(name, number)
        case "add":
            flags = submitted.get("flags", "").split()
            await client.add_candidate(name, flags, submitted.get("group", ""))
        case "delete":
            await client.delete_pipeline(name)
        case _:
            raise InputError("there is no such action")
