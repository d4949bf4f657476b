"""Tunes a command through a running Groningen, and prints the flags to ship.

GRONINGEN_ADDRESS=HOST:PORT GRONINGEN_TOKEN=... python embed.py java -jar app.jar
"""

import os
import sys
from pathlib import Path

from groningen.client import Client
from groningen.v1.config_pb2 import GOAL_FOOTPRINT, PipelineConfig
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED


def main(command: list[str]) -> None:
    config = PipelineConfig(
        command={"args": command, "working_directory": str(Path.cwd())},
        # As little memory as can be, whatever that costs in time.
        scoring={"goal": GOAL_FOOTPRINT, "guardrails": [{"metric": "wall_time"}]},
        budget={"max_trial_count": 24},
    )
    with Client(os.environ["GRONINGEN_ADDRESS"], os.environ["GRONINGEN_TOKEN"]) as client:
        pipeline = client.create_pipeline(config)
        for event in client.events(pipeline.id):
            if event.message:
                print(event.message, file=sys.stderr)
        verdict = client.get_verdict(pipeline.id)
    if verdict.outcome == OUTCOME_IMPROVED:
        print(*verdict.flags)


if __name__ == "__main__":
    main(sys.argv[1:])
