"""A pipeline whose configuration comes from a source, and follows it."""

import asyncio
import contextlib
import logging
import sys

from groningen.cli.terminal import printable
from groningen.client import AsyncClient
from groningen.config.loading import Loaded, load
from groningen.config.sources import Content, source_of
from groningen.errors import GroningenError, NotFoundError, UnavailableError

_MAX_WARNING_LENGTH = 2000

log = logging.getLogger(__name__)


class Configured:
    def __init__(self, locator: str) -> None:
        """Raises InputError."""
        self.source = source_of(locator)
        self._content: Content | None = self.source.read()
        self.loaded: Loaded = load(self._content, self.source.name)

    def print_warnings(self) -> None:
        for warning in self.loaded.warnings:
            print(printable(f"warning: {self.source.name}: {warning}"), file=sys.stderr)

    async def record_warnings(self, client: AsyncClient, pipeline_id: str) -> None:
        if self.loaded.warnings:
            await _warn(
                client, pipeline_id, f"{self.source.name}: {'; '.join(self.loaded.warnings)}"
            )

    async def catch_up(self, client: AsyncClient, pipeline_id: str) -> None:
        """For a pipeline that was made from an earlier reading of the source."""
        self._content = None
        await self._refresh(client, pipeline_id)

    async def keep_refreshing(self, client: AsyncClient, pipeline_id: str) -> None:
        """Until cancelled, or the pipeline is deleted."""
        with contextlib.suppress(NotFoundError):
            while self.source.refresh_seconds:
                await asyncio.sleep(self.source.refresh_seconds)
                try:
                    await self._refresh(client, pipeline_id)
                except UnavailableError:
                    self._content = None
                except NotFoundError:
                    raise
                except Exception:
                    log.exception("Can't refresh from %s", self.source.name)

    async def _refresh(self, client: AsyncClient, pipeline_id: str) -> None:
        try:
            content = await asyncio.to_thread(self.source.read)
            if content == self._content:
                return
            self._content = content
            self.loaded = await asyncio.to_thread(load, content, self.source.name)
            await client.update_pipeline(pipeline_id, self.loaded.config)
        except (UnavailableError, NotFoundError):
            raise
        except GroningenError as error:
            await _warn(client, pipeline_id, f"The configuration stays as it was: {error}")
        else:
            await self.record_warnings(client, pipeline_id)


async def _warn(client: AsyncClient, pipeline_id: str, message: str) -> None:
    if not (await client.get_pipeline(pipeline_id)).pruned:
        await client.add_warning(pipeline_id, message[:_MAX_WARNING_LENGTH])
