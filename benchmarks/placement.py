"""A scheduler's round on a large fleet, beside a plain loop that makes the same choices.

    python -m benchmarks.placement [--hosts 10000] [--tasks 200]

Hosts have 8 CPUs, and are packed by CPU. Of the CPUs that are asked for, 20% are in tasks of one,
40% in tasks of four and 40% in tasks of six, as in Fenzo's benchmark. Rounds go on until as many
CPUs have been asked for as the fleet has. Every search scores every host.
"""

import argparse
import random
import statistics
import sys
import time

from groningen.placement.fleet import Fleet
from groningen.placement.model import Block, Host, Request
from groningen.placement.policy import Policy, parse_fitness
from groningen.placement.rounds import run_round
from groningen.placement.search import Search

MAX_SECONDS = 0.025
MIN_UTILISATION = 0.96
CPU_COUNT, BYTES_PER_CPU = 8, 1 << 30
DEMAND_SHARES = {1: 0.2, 4: 0.4, 6: 0.4}
# The plain loop is too slow to run beside every round.
COMPARED_EVERY = 12


def plain_loop(hosts, used, sizes):
    for size in sizes:
        best, best_score = None, 0
        for index, host in enumerate(hosts):
            cpus = used[index] + size
            fits = cpus <= host.cpu_count and cpus * BYTES_PER_CPU <= host.memory_bytes
            if fits and (score := cpus / host.cpu_count) > best_score:
                best, best_score = index, score
        if best is not None:
            used[best] += size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=10_000)
    parser.add_argument("--tasks", type=int, default=200)
    options = parser.parse_args()
    capacity = CPU_COUNT * options.hosts
    sizes = [s for s, share in DEMAND_SHARES.items() for _ in range(int(capacity * share / s))]
    random.Random(1).shuffle(sizes)
    hosts = [Host(str(n), CPU_COUNT, CPU_COUNT * BYTES_PER_CPU) for n in range(options.hosts)]

    began = time.perf_counter()
    fleet, search = Fleet(hosts), Search(Policy(parse_fitness("cpu-packer")))
    print(f"Reading the hosts, whenever they change: {1000 * (time.perf_counter() - began):.0f} ms")
    pool, rounds, ratios = fleet.clusters[""].pool, [], []
    for first in range(0, len(sizes) - options.tasks + 1, options.tasks):
        batch, used = sizes[first : first + options.tasks], pool.used[0].tolist()
        requests = (Request(size, size * BYTES_PER_CPU) for size in batch)
        blocks = [Block(str(n), each, "", n) for n, each in enumerate(requests, first)]
        began = time.perf_counter()
        for block in blocks:
            fleet.put(block)
        placed = run_round(fleet, "", search, 0, lambda host: False)
        seconds = time.perf_counter() - began
        if len(placed) == len(batch):
            rounds.append(seconds)
            if len(rounds) % COMPARED_EVERY == 1:
                began = time.perf_counter()
                plain_loop(hosts, used, batch)
                ratios.append((time.perf_counter() - began) / seconds)
                assert used == pool.used[0].tolist()
        if first == 0:
            touched = CPU_COUNT * (~pool.is_empty).sum()
            print(f"After one round, the hosts in use are {pool.used[0].sum() / touched:.1%} full")

    median, utilisation = statistics.median(rounds), pool.used[0].sum() / capacity
    print(
        f"{len(rounds)} whole rounds of {options.tasks}: median {1000 * median:.1f} ms, slowest "
        f"{1000 * max(rounds):.1f}"
    )
    print(f"A plain loop takes {statistics.median(ratios):.1f} times as long")
    print(f"In the end the fleet is {utilisation:.1%} full")
    return 0 if median < MAX_SECONDS and utilisation >= MIN_UTILISATION else 1


if __name__ == "__main__":
    sys.exit(main())
