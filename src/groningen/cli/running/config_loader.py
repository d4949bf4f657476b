"""Loads a configuration from a source such as a file, and applies later changes to its pipeline."""

import asyncio
import logging
import sys

from groningen.cli.views.terminal import printable
from groningen.client import AsyncClient
from groningen.config.files.loading import Loaded, load
from groningen.config.sources import Content, source_of
from groningen.errors import GroningenError, NotFoundError, UnavailableError
from groningen.v1.pipeline_pb2 import Pipeline

_MAX_WARNING_LENGTH = 2000

log = logging.getLogger(__name__)


class ConfigLoader:
    def __init__(self, locator: str, *, keeps_id: bool = True) -> None:
        self._keeps_id = keeps_id
        # Whether the pipeline has been given the latest content.
        self._is_applied = True
        self.source = source_of(locator)
        self._content: Content | None = self.source.read()
        self.loaded: Loaded = self._load(self._content)

    def print_warnings(self) -> None:
        for warning in self.loaded.warnings:
            print(printable(f"warning: {self.source.name}: {warning}"), file=sys.stderr)

    async def catch_up(self, client: AsyncClient, pipeline_id: str) -> None:
        """Read the source again, and update the pipeline if its configuration differs."""
        self._content = None
        await self._refresh(client, pipeline_id)

    async def create(self, client: AsyncClient) -> Pipeline:
        """Create the source's pipeline, or find the existing one and update its configuration."""
        pipeline = await client.create_pipeline(self.loaded.config, self.source.name)
        await self.catch_up(client, pipeline.id)
        return pipeline

    async def keep_refreshing(self, client: AsyncClient, pipeline_id: str) -> None:
        """Poll the source and apply its changes to the pipeline, until cancelled.

        If the pipeline has been deleted, the next change of the source creates a new one.
        """
        while self.source.refresh_seconds:
            await asyncio.sleep(self.source.refresh_seconds)
            try:
                try:
                    await self._refresh(client, pipeline_id)
                    await client.get_pipeline(pipeline_id)
                except NotFoundError:
                    if not self._is_applied:
                        self._is_applied = True
                        pipeline_id = (await self.create(client)).id
            except UnavailableError:
                self._content = None
            except GroningenError as error:
                log.warning("%s: %s", self.source.name, error)
            except Exception:
                log.exception("Can't refresh from %s", self.source.name)

    def _load(self, content: Content) -> Loaded:
        loaded = load(content, self.source.name)
        if not self._keeps_id:
            loaded.config.ClearField("id")
        return loaded

    async def _refresh(self, client: AsyncClient, pipeline_id: str) -> None:
        try:
            content = await asyncio.to_thread(self.source.read)
            if content == self._content:
                return
            self._content = content
            self.loaded = await asyncio.to_thread(self._load, content)
            self._is_applied = False
            await client.update_pipeline(pipeline_id, self.loaded.config, from_source=True)
            self._is_applied = True
        except (UnavailableError, NotFoundError):
            raise
        except GroningenError as error:
            await _warn(client, pipeline_id, f"The configuration stays as it was: {error}")
        else:
            if warnings := "; ".join(self.loaded.warnings):
                await _warn(client, pipeline_id, f"{self.source.name}: {warnings}")


async def _warn(client: AsyncClient, pipeline_id: str, message: str) -> None:
    if not (await client.get_pipeline(pipeline_id)).pruned:
        await client.add_warning(pipeline_id, message[:_MAX_WARNING_LENGTH])
