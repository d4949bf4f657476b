"""Paces a pipeline whose sync mode is RELEASE_AND_END, as a load generator would.

GRONINGEN_ADDRESS=HOST:PORT GRONINGEN_TOKEN=... python pace.py PIPELINE
"""

import asyncio
import os
import sys

from groningen.client import AsyncClient
from groningen.v1.pipeline_pb2 import EVENT_KIND_WAITING


async def main(pipeline_id: str) -> None:
    async with AsyncClient(
        os.environ["GRONINGEN_ADDRESS"], os.environ["GRONINGEN_TOKEN"]
    ) as client:
        async for event in client.events(pipeline_id):
            if event.kind != EVENT_KIND_WAITING or not (number := event.generation_number):
                continue
            pipeline = await client.get_pipeline(pipeline_id)
            if pipeline.released_generation_number < number:
                print(f"Starting the load for generation {number}")
                await client.release_generation(pipeline_id, number)
            elif "end" in event.message:
                print(f"Ending the load for generation {number}")
                await client.end_generation(pipeline_id, number)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
