"""The page that creates a pipeline from a form or pasted text, after showing its plan."""

import hashlib
import secrets
from typing import Any

from starlette.responses import RedirectResponse, Response

from groningen.config.checks.violations import Violations
from groningen.config.files.documents import read_document
from groningen.config.files.formats import encode
from groningen.config.files.loading import Loaded, load
from groningen.errors import DeniedError, InputError, LimitError, UnavailableError
from groningen.masking.restoring import has_masks
from groningen.services.console.web import forms
from groningen.services.console.web.access import Visit
from groningen.services.console.web.forms import PASTED
from groningen.services.console.web.rendering import Page, status_of
from groningen.v1.config_pb2 import PipelineConfig

# Each form field is named after its path in the configuration.
_SHARED_FIELDS = (
    *("id", "user", "command.working_directory"),
    *("command.prepare_command", "command.check_command"),
    *("server.load.url", "server.load.rate"),
    *("server.load_command", "server.ready.http_url", "server.max_warmup", "server.window"),
)
_TUNING_FIELDS = (
    "command.args",
    "command.sample_args",
    "scoring.goal",
    "budget.max_trial_count",
    "budget.max_time",
)
_COMPARISON_FIELDS = (
    *("comparison.before.args", "comparison.after.args"),
    *("comparison.before.label", "comparison.after.label"),
    *("comparison.block_count", "budget.max_time"),
)


async def show_form(visit: Visit) -> Page:
    if not visit.param("like"):
        return _page({"way": visit.param("way")})
    config = (await visit.client.get_pipeline(visit.param("like"))).config
    config.ClearField("id")
    if config.HasField("comparison") and (
        count := forms.whole_number(visit.param("blocks"), "blocks")
    ):
        config.comparison.block_count = count
        # The default trial count is derived from the block count.
        config.budget.ClearField("max_trial_count")
    text = encode(config, "yaml").decode()
    return _page({"way": "paste", "format": "yaml", "like": visit.param("like"), PASTED: text})


async def submit(visit: Visit) -> Page | Response:
    submitted = await forms.read_text_fields(visit)
    try:
        is_pasted = submitted.get("way") == "paste"
        loaded = load(forms.pasted_config(submitted), "") if is_pasted else _filled_in(submitted)
        digest = hashlib.sha256(loaded.config.SerializeToString(deterministic=True)).hexdigest()
        # A configuration copied from a pipeline has masks in place of that pipeline's secrets.
        like = submitted.get("like", "") if has_masks(loaded.config) else ""
        if submitted.get("start") == digest:
            created = await visit.client.create_pipeline(
                loaded.config, submitted.get("request_id", ""), secrets_of=like
            )
            return RedirectResponse(f"/pipelines/{created.id}", 303)
        plan = await visit.client.validate_pipeline(loaded.config, secrets_of=like)
    except (InputError, DeniedError, LimitError, UnavailableError) as error:
        return _page(submitted, status_of(error), field_errors=_errors_by_field(error, submitted))
    plan.warnings.extend(loaded.warnings)
    if "start" in submitted:
        plan.warnings.append("It has changed since the last plan, so nothing was started.")
    return _page(submitted, plan=plan, digest=digest, request_id=secrets.token_hex(16))


def _page(submitted: dict[str, str], status: int = 200, **data: object) -> Page:
    defaults = {"submitted": submitted, "field_errors": {}, "plan": None}
    return Page("new.html", defaults | data, status)


def _fields_of(submitted: dict[str, str]) -> tuple[str, ...]:
    own = _COMPARISON_FIELDS if submitted.get("way") == "compare" else _TUNING_FIELDS
    return (*own, *_SHARED_FIELDS)


def _filled_in(submitted: dict[str, str]) -> Loaded:
    document: dict[str, Any] = {}
    found, config = Violations(), PipelineConfig()
    for path in _fields_of(submitted):
        text = submitted.get(path, "").strip()
        if not text and path.startswith("comparison.") and path.endswith(".args"):
            found.add(path, "each arm needs a command")
        elif text:
            *sections, name = path.split(".")
            section = document
            for each in sections:
                section = section.setdefault(each, {})
            try:
                section[name] = (
                    forms.split_command(text) if path.endswith(("args", "_command")) else text
                )
            except InputError as error:
                found.add(path, str(error))
    found.raise_any()
    read_document(document, config)
    return Loaded(config, [])


def _errors_by_field(error: Exception, submitted: dict[str, str]) -> dict[str, list[str]]:
    if submitted.get("way") == "paste" and isinstance(error, InputError):
        return {PASTED: str(error).splitlines()}
    return forms.errors_by_field(error, _fields_of(submitted))
