"""Secrets to plant in configurations, and a search for them in everything that a console shows."""

import re
import stat
import urllib.parse

import aiohttp
import grpc
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message_factory import GetMessageClass

from groningen.client import AsyncClient
from groningen.rpc.channels import bearer
from groningen.services.console.web import app
from groningen.v1 import control_pb2
from tests.support.site import listed

# Too short to be told from chance by its length alone.
PIN = "q7_Zx"
_PLANTED = re.compile(rb"Pl4nted[\w-]*|" + PIN.encode())
_DOWNLOADS = (
    *("config.yaml", "config.txtpb", "config.binpb", "trials.csv", "report.html", "report.md"),
    *("junit.xml", "traces.csv", "model.json"),
)


def secret(place):
    return f"Pl4nted-in-{place}"


def secrets_in(data):
    data = data if isinstance(data, bytes) else str(data).encode()
    return {each.decode() for each in _PLANTED.findall(data)}


def leaks(shown):
    """Return the planted secrets that were found, by the place that showed them."""
    return {place: found for place, data in shown.items() if (found := secrets_in(data))}


def open_to_others(folder):
    """Return the contents of the files below the folder whose modes let other users read them."""
    found = {}
    for path in folder.iterdir():
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode) and mode & 0o011:
            found |= open_to_others(path)
        elif stat.S_ISREG(mode) and mode & 0o044:
            found[str(path)] = path.read_bytes()
    return found


async def all_that_is_shown(address, url, token):
    """Call every read-only RPC and HTTP route for every record, and return the responses."""
    async with AsyncClient(address, token) as client:
        pipelines = [each.id for each in await listed(client.pipelines())]
        ids = {
            "pipeline_id": {name: await listed(client.trials(name)) for name in pipelines},
            "watch_id": {each.id: [] for each in await listed(client.watches())},
        }
    return await _answers(address, token, ids) | await _pages(url, token, ids)


async def _answers(address, token, ids):
    found, service = {}, control_pb2.DESCRIPTOR.services_by_name["ControlService"]
    async with grpc.aio.insecure_channel(address) as channel:
        for method in service.methods:
            if method.GetOptions().idempotency_level != MethodOptions.NO_SIDE_EFFECTS:
                continue
            call = channel.unary_stream(f"/{service.full_name}/{method.name}")
            for fields in _requests(method.input_type.fields_by_name, ids):
                request = GetMessageClass(method.input_type)(**fields).SerializeToString()
                try:
                    answer = b"".join(await listed(call(request, metadata=bearer(token))))
                except grpc.aio.AioRpcError as error:
                    assert error.code() != grpc.StatusCode.UNKNOWN, error
                    answer = str(error).encode()
                found[f"{method.name} {fields}"] = answer
    return found


def _requests(fields, ids):
    key = next((each for each in ids if each in fields), None)
    if key is None:
        return [{}]
    if "trial_number" in fields:
        return [{key: name, "trial_number": t.number} for name in ids[key] for t in ids[key][name]]
    return [
        {key: name} | ({"no_follow": True} if "no_follow" in fields else {}) for name in ids[key]
    ]


async def _pages(url, token, ids):
    paths = {"/metrics", "/side-by-side?" + "&".join(f"id={e}" for e in ids["pipeline_id"])}
    paths |= {f"/new?like={each}" for each in ids["pipeline_id"]}
    for route in app._GET:
        records = ids["watch_id" if route.startswith("/watches") else "pipeline_id"]
        for name, trials in records.items():
            values = {"id": name, "rest": ""}
            paths |= {
                route.format(**values, name=file, number=trial.number if trial else 1, form=form)
                for file in _DOWNLOADS
                for trial in [*trials[:2], *trials[-1:]] or [None]
                for form in ("json", "args", "env")
            }
    found = {}
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as http:
        for path in sorted(paths):
            async with http.get(url + path) as answer:
                assert answer.status not in (401, 403, 429, 500) or path == "/metrics", path
                found[path] = urllib.parse.unquote_to_bytes(await answer.read())
    return found
