"""Whether a candidate's replies are those of the baseline."""

import contextlib
import shutil
import subprocess

import numpy as np
import pytest

from groningen.formatting.reasons import render
from groningen.services.executor.server.metrics.load_output import read_load_output
from groningen.services.validator.replies import reply_difference
from groningen.v1.trial_pb2 import Window
from tests.conftest import unavailable
from tests.support.canaries import OWN_FLAGS, SHRUNK, SOME_204, SOME_304, SOME_503, free_ports, get
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def catalogue(java, server):
    """Start a server with some flags, and give a function that loads it for a window."""

    @contextlib.contextmanager
    def serve(*flags):
        port = free_ports(1)

        def window(tool):
            options = {"hey": ["-n", "300"], "wrk": ["-t1", "-d1s"]}[tool]
            program = shutil.which(tool) or unavailable(tool)
            load = [program, "-c", "1", *options, f"http://127.0.0.1:{port}/catalogue"]
            output = subprocess.check_output(load, text=True)
            return Window(replies=read_load_output(output).replies)

        with subprocess.Popen([java, *OWN_FLAGS, *flags, *server, str(port)]) as process:
            try:
                wait_until(lambda: get(port, "/health"))
                yield window
            finally:
                process.kill()

    return serve


@pytest.fixture(scope="module")
def baselines(catalogue):
    with catalogue() as window:
        return {tool: [window(tool) for _ in range(3)] for tool in ("hey", "wrk")}


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        (SHRUNK, {"hey": "had 185 B on average, where the baseline's had 1", "wrk": "on average"}),
        (SOME_204, {"hey": "had the status 204, where 0.0% of the baseline's had"}),
        (SOME_304, {"hey": "had the status 304"}),
        (SOME_503, {"hey": "had the status 503", "wrk": "were errors, where 0.0%"}),
    ],
)
def test_other_replies_of_a_real_server_are_shown(catalogue, baselines, flag, words):
    with catalogue(flag) as window:
        for tool, expected in words.items():
            assert expected in render(reply_difference(baselines[tool], window(tool)))


def test_random_ids_and_lengths_of_a_real_server_are_no_difference(catalogue, baselines):
    with catalogue("-Xms16m") as window:
        found = [reply_difference(each, window(tool)) for tool, each in baselines.items()]
        assert found == [None] * 2


def window(count=10_000, **fields):
    return Window(replies={"count": count} | fields)


@pytest.mark.parametrize("count", [30, 1000, 100_000])
def test_a_random_mix_of_requests_is_seldom_a_difference(count):
    random = np.random.default_rng(0)

    def mixed():
        total = round(count * random.uniform(0.7, 1.4))
        counts = random.multinomial(total, [0.7, 0.02, 0.2, 0.079, 0.001])
        large, huge, missing, unchanged, broken = map(int, counts)
        statuses = {200: large + huge, 404: missing, 304: unchanged, 500: broken}
        mean_bytes = (2000 * large + 100_000 * huge + 100 * missing) / total
        return window(total, mean_bytes=float(f"{mean_bytes:.2g}"), status_counts=statuses)

    refusals = [reply_difference([mixed(), mixed(), mixed()], mixed()) for _ in range(500)]
    # Among 30 replies, a rare and huge one can be missing from all of the baseline's windows.
    assert sum(map(bool, refusals)) <= (25 if count == 30 else 2)


@pytest.mark.parametrize(
    ("usual", "found"),
    [
        ([window(mean_bytes=1000)] * 3, window(mean_bytes=1100)),
        ([window(status_counts={200: 10_000})] * 3, window(status_counts={200: 9950, 502: 50})),
        ([window(40, error_count=0)] * 3, window(40, error_count=3)),
        ([window(mean_bytes=1000)] * 3, window(20_000, mean_bytes=2000)),
        ([window(mean_bytes=size) for size in (500, 1000, 4000)], window(mean_bytes=200)),
        ([window(mean_bytes=700, error_count=3000)] * 3, window(mean_bytes=1000, error_count=0)),
        ([window(status_counts={200: 7000, 503: 3000})] * 3, window(status_counts={200: 10_000})),
        ([window(mean_bytes=0)] * 3, window(mean_bytes=200)),
        ([window(mean_bytes=1000), Window()], window(mean_bytes=10)),
        ([window(mean_bytes=1000)] * 3, Window()),
    ],
    ids=[
        *("rounded", "stray errors", "stray errors among few", "a list that grows", "unstable"),
        *("fewer errors", "fewer 503s", "no Content-Length", "one baseline", "nothing reported"),
    ],
)
def test_what_is_no_difference(usual, found):
    assert reply_difference(usual, found) is None


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (window(30_000, mean_bytes=212), "had 212 B on average, where the baseline's had 18.1 KiB"),
        (window(mean_bytes=15_000), "had 14.6 KiB"),
        (window(mean_bytes=0), "had 0 B"),
        (window(mean_bytes=40_000), "had 39.1 KiB"),
        (window(status_counts={200: 9700, 302: 300}), "3.0% of its replies had the status 302"),
    ],
)
def test_what_is_a_difference(found, words):
    usual = [window(mean_bytes=size, status_counts={200: 10_000}) for size in (18_500, 18_520) * 2]
    assert words in render(reply_difference(usual, found))
