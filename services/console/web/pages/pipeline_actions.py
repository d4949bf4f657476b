"""Handles the buttons on a pipeline's page."""

from starlette.responses import RedirectResponse, Response

from groningen.client import AsyncClient
from groningen.errors import GroningenError, InputError
from groningen.services.console.web.access import Visit
from groningen.services.console.web.forms import typed_in, whole_number
from groningen.services.console.web.pages import pipeline
from groningen.services.console.web.pages.login import way_back
from groningen.services.console.web.rendering import Page
from groningen.services.console.web.statuses import status_of


async def submit(visit: Visit) -> Page | Response:
    typed = await typed_in(visit)
    try:
        await _carry_out(visit.client, visit.request.path_params["id"], typed)
    except GroningenError as error:
        page = await pipeline.show(visit)
        page.data |= {"typed": typed, "mistake": str(error)}
        page.status = status_of(error)
        return page
    return RedirectResponse("/" if typed["order"] == "delete" else way_back(visit.request), 303)


async def _carry_out(client: AsyncClient, name: str, typed: dict[str, str]) -> None:
    number = whole_number(typed.get("generation", ""), "a generation")
    match typed.get("order"):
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
            await client.add_candidate(name, typed.get("flags", "").split(), typed.get("group", ""))
        case "delete":
            await client.delete_pipeline(name)
        case _:
            raise InputError("there is no such order")
