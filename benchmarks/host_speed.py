"""How much noise the reference loop explains, and whether a collector moves the loop itself.

python -m benchmarks.host_speed [PAIRS [PROGRAM...]]
"""

import asyncio
import itertools
import math
import sys
import tempfile
from pathlib import Path

from benchmarks.suite.programs import PROGRAMS
from benchmarks.turns import G1, PARALLEL, PLAIN, Bench
from groningen.stats.paired import Differences

CHANGES = {
    "G1 to Parallel": [G1, PARALLEL],
    "Serial to ZGC": [["-XX:+UseSerialGC"], ["-XX:+UseZGC"]],
}


def cell(changes: Differences) -> str:
    error = changes.deviation / math.sqrt(len(changes.values))
    return f"{math.expm1(changes.mean):+.1%} ± {error:.1%}"


async def main(pair_count: int, programs: list[str]) -> None:
    print("| Program | Change | Time | Time at equal speed | The loop |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as inputs:
        bench = Bench(folder)
        for program, (change, arms) in itertools.product(programs, CHANGES.items()):
            command, times, loops = PROGRAMS[program](Path(inputs)), [], []
            for order in itertools.islice(itertools.cycle((1, -1)), pair_count):
                old, new = (await bench.pair(command, arms[::order], PLAIN))[::order]
                times.append(math.log(new["wall time"] / old["wall time"]))
                loops.append(math.log(new["reference loop"] / old["reference loop"]))
            row = map(cell, (Differences(times), Differences(times, loops), Differences(loops)))
            print(f"| {program} | {change} | {' | '.join(row)} |", flush=True)
        await bench.driver.close()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 16, sys.argv[2:] or ["h2"]))
