"""Starts the console's parts: the Control API, conductor, scheduler and background tasks."""

import contextlib
from collections.abc import AsyncIterator

from groningen.background import in_background
from groningen.rpc.service_context import ServiceContext
from groningen.services.console.conductor.conductor import Conductor
from groningen.services.console.control.retention import keep_pruning
from groningen.services.console.control.servicer import Control
from groningen.services.console.scheduler.scheduler import scheduling
from groningen.services.console.watcher.watcher import Watcher
from groningen.services.console.webhook_sender import WebhookSender
from groningen.telemetry import instruments


@contextlib.asynccontextmanager
async def running(context: ServiceContext) -> AsyncIterator[Control]:
    async with contextlib.AsyncExitStack() as stack:
        scheduler = await stack.enter_async_context(scheduling(context))
        conductor = Conductor(context)
        stack.push_async_callback(conductor.close)
        stack.enter_context(instruments.conducted_pipelines.read_from(conductor.pipeline_count))
        stack.enter_context(instruments.best_fitness.read_from(conductor.best_fitnesses))
        tasks = []
        if context.retention is not None:
            tasks.append(keep_pruning(context.store, context.retention))
        if context.webhooks.hosts:
            tasks.append(WebhookSender(context.store, context.webhooks).run())
        if not context.scope:
            tasks.append(Watcher(context, conductor.adopt).run())
        await stack.enter_async_context(in_background(*tasks))
        yield Control(context, conductor, scheduler)
