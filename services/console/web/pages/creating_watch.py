import secrets
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.responses import RedirectResponse, Response

from groningen.config.files.formats import MAX_FILE_BYTES, Format, decode, encode, format_of
from groningen.config.files.text import decoded
from groningen.config.watches import load_watch
from groningen.errors import DeniedError, InputError, LimitError, UnavailableError
from groningen.services.console.web.access import Visit, require_form_key
from groningen.services.console.web.forms import PASTED, pasted_config, read_form
from groningen.services.console.web.rendering import Page, status_of
from groningen.v1.watch_pb2 import WatchConfig

_FILE = "file"


async def show_form(visit: Visit) -> Page:
    return _page({}, {})


async def submit(visit: Visit) -> Page | Response:
    form = await read_form(visit.request)
    try:
        require_form_key(visit, form.get("form_key"))
        submitted = {name: value for name, value in form.items() if isinstance(value, str)}
        if isinstance(upload := form.get(_FILE), UploadFile) and upload.filename:
            # A page can't refill a file input, so put the file's text in the editable text area.
            try:
                submitted[PASTED], submitted["format"] = await _text_of(upload)
            except InputError as error:
                return _page(submitted, {_FILE: [f"{upload.filename}: {error}"]}, status_of(error))
    finally:
        await form.close()
    try:
        config = load_watch(pasted_config(submitted), "")
        created = await visit.client.create_watch(config, submitted.get("request_id", ""))
    except InputError as error:
        return _page(submitted, {PASTED: str(error).splitlines()}, status_of(error))
    except (DeniedError, LimitError, UnavailableError) as error:
        return _page(submitted, {"": [str(error)]}, status_of(error))
    return RedirectResponse(f"/watches/{created.id}", 303)


async def _text_of(upload: UploadFile) -> tuple[str, Format]:
    data, form = await upload.read(MAX_FILE_BYTES + 1), format_of(Path(upload.filename or ""))
    if len(data) > MAX_FILE_BYTES:
        raise InputError("a configuration may have 1 MB")
    if form == "binary":
        decode(data, form, config := WatchConfig())
        return encode(config, "yaml").decode(), "yaml"
    return decoded(data), form


def _page(submitted: dict[str, str], field_errors: dict[str, list[str]], status: int = 200) -> Page:
    request_id = submitted.get("request_id") or secrets.token_hex(16)
    data = {"submitted": submitted, "field_errors": field_errors, "request_id": request_id}
    return Page("new_watch.html", data, status)
