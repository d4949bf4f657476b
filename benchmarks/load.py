"""Checks the built-in load's figures against arithmetic, and against k6 on a real JVM.

    python -m benchmarks.load [--seconds 10] [--pairs 3] [--rates 200 2000]

First, a server stalls for a known time, and the percentiles must be those that follow from it.
Then the built-in load and k6's constant-arrival-rate take turns at one warm server. It needs
`make .tools/k6`, and a quiet machine.
"""

import argparse
import asyncio
import json
import math
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from benchmarks.suite.programs import java
from groningen.services.executor.server.fixed_rate.tally import SECTION
from groningen.services.executor.server.load import Load
from groningen.v1.config_pb2 import ServerConfig
from tests.support.canaries import free_ports, get
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[1]
K6_SCRIPT = """
import http from "k6/http";
export const options = {
  discardResponseBodies: true,
  summaryTrendStats: ["med", "p(99)"],
  scenarios: {load: {
    executor: "constant-arrival-rate", rate: RATE, duration: "SECONDSs", preAllocatedVUs: 100,
  }},
};
export default function () { http.get("URL"); }
"""
STALL_RATE = 200
SERVICE_SECONDS = 0.002
# How far a percentile may be from the arithmetic.
TOLERANCE_SECONDS = 0.01


class Figures(NamedTuple):
    rate: float
    p50_ms: float
    p99_ms: float
    cores: float
    # How late the built-in load sent its requests. k6 neither reports this nor counts it.
    late_p50_ms: float = float("nan")
    late_p99_ms: float = float("nan")


async def send(url: str, rate: float, seconds: float) -> tuple[dict, float]:
    load = Load(ServerConfig(load={"url": url, "rate": rate}), "/")
    await load.start(seconds)
    await load.wait(10 * seconds)
    output, cpu_seconds = await load.finish()
    return json.loads(output or ""), cpu_seconds


class Queue:
    """A server that answers one request at a time, and stalls for a fifth of the run."""

    def __init__(self, seconds: float) -> None:
        self._stall = (0.5 * seconds, 0.7 * seconds)
        self._free_at = 0.0

    def wait_of(self, arrival: float) -> float:
        """Return how long a request waits that comes this long after the first."""
        start = max(arrival, self._free_at)
        if self._stall[0] <= start < self._stall[1]:
            start = self._stall[1]
        self._free_at = start + SERVICE_SECONDS
        return self._free_at - arrival


async def check_stall(seconds: float) -> bool:
    """Return whether the percentiles at a stalling server are those that arithmetic gives."""
    queue, arrivals = Queue(seconds), []

    async def answer(request: web.BaseRequest) -> web.Response:
        arrivals.append(time.monotonic())
        await asyncio.sleep(queue.wait_of(arrivals[-1] - arrivals[0]))
        return web.Response()

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    report, _ = await send(f"http://127.0.0.1:{runner.addresses[0][1]}/", STALL_RATE, seconds)
    await runner.cleanup()
    ideal = Queue(seconds)
    waits = sorted(ideal.wait_of(each / STALL_RATE) for each in range(int(seconds * STALL_RATE)))
    print(
        f"A stall of {seconds / 5:g} s in {seconds:g} s, at {report['request_rate']:.1f} a second"
    )
    is_right = len(arrivals) == len(waits)
    for percent, measured in report[SECTION]["latency_seconds"].items():
        expected = waits[math.ceil(len(waits) * int(percent) / 100) - 1]
        is_right &= abs(measured - expected) <= TOLERANCE_SECONDS
        print(f"  p{percent:<4}{1000 * measured:8.1f} ms, by arithmetic {1000 * expected:8.1f}")
    return is_right


def built_in(url: str, rate: int, seconds: int, folder: Path) -> Figures:
    report, cpu_seconds = asyncio.run(send(url, rate, seconds))
    own = report[SECTION]
    if own["own_fault"] or own["kept_rate"]:
        print(f"  not kept: {own['own_fault'] or 'the server fell behind'}")
    p50, p99 = (1000 * own["latency_seconds"][each] for each in ("50", "99"))
    late = (1000 * own["lateness_seconds"][each] for each in ("50", "99"))
    return Figures(report["request_rate"], p50, p99, cpu_seconds / seconds, *late)


def k6(url: str, rate: int, seconds: int, folder: Path) -> Figures:
    script = K6_SCRIPT.replace("RATE", str(rate)).replace("SECONDS", str(seconds))
    (folder / "load.js").write_text(script.replace("URL", url))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    options = ["--quiet", "--no-usage-report", "--address=", "--summary-export=k6.json"]
    command = [ROOT / ".tools/k6/bin/k6", "run", *options, "load.js"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    cores = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / seconds
    metrics = json.loads((folder / "k6.json").read_text())["metrics"]
    durations = metrics["http_req_duration"]
    return Figures(metrics["http_reqs"]["rate"], durations["med"], durations["p(99)"], cores)


def compare_with_k6(rates: list[int], seconds: int, pair_count: int, folder: Path) -> None:
    port = free_ports(1)
    url = f"http://127.0.0.1:{port}/work"
    command = [java(21), "-Xmx256m", str(ROOT / "tests/support/Server.java"), str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: get(port, "/health"))
            built_in(url, max(rates), seconds, folder)
            print(f"{'Medians':18}" + "".join(f"{name:>13}" for name in Figures._fields))
            for rate in rates:
                runs: dict = {built_in: [], k6: []}
                for pair in range(pair_count):
                    for tool in list(runs)[:: -1 if pair % 2 else 1]:
                        runs[tool].append(tool(url, rate, seconds, folder))
                for tool, figures in runs.items():
                    medians = (statistics.median(each) for each in zip(*figures, strict=True))
                    label = f"{tool.__name__} at {rate}"
                    print(f"{label:18}" + "".join(f"{each:13.2f}" for each in medians))
        finally:
            server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--rates", type=int, nargs="+", default=[200, 2000])
    options = parser.parse_args()
    is_right = asyncio.run(check_stall(options.seconds))
    with tempfile.TemporaryDirectory() as folder:
        compare_with_k6(options.rates, options.seconds, options.pairs, Path(folder))
    sys.exit(0 if is_right else "The percentiles of the stall are off.")


if __name__ == "__main__":
    main()
