import json

import pytest
from pytest import approx

from groningen.errors import MeasurementError
from groningen.services.executor.server.metrics.json_values import last_object, number_at
from groningen.services.executor.server.metrics.load_output import read_load_output
from groningen.v1.replies_pb2 import Replies

WRK = """Running 10s test @ http://127.0.0.1:8080/
  Thread Stats   Avg      Stdev     Max   +/- Stdev
    Latency     1.20ms  300.00us   9.00ms   99.00%
{distribution}
  1000 requests in 10.00s, 1.00MB read
{errors}
Requests/sec:    100.00
"""
WRK2_DISTRIBUTION = """  Latency Distribution (HdrHistogram - Recorded Latency)
 99.000%  250.00ms
 99.900%    1.00s
  Latency Distribution (HdrHistogram - Uncorrected Latency)
 99.000%    2.00ms"""
HEY = """
Summary:
  Total:\t10.0000 secs
  Slowest:\t0.9000 secs
  Requests/sec:\t{rate}

Latency distribution:
  {last_percentile}

Status code distribution:
{statuses}
"""
STATUSES = "  [200]\t6 responses\n  [302]\t4 responses"
K6_OLD = """
   ✓ http_req_duration......: avg=20ms min=900µs p(99)=1m1.5s p(99.9)=2m0s
       { expected_response:true }...: avg=2ms min=900µs p(99)=3ms
     http_req_failed........: 2.50%  ✓ 10       ✗ 390
     http_reqs..............: \x1b[36m400\x1b[0m    \x1b[2m40.0/s\x1b[0m
"""
K6_NEW = """
  █ THRESHOLDS
    http_req_duration
    ✓ 'p(99)<100000' p(99)=1m1s
  █ TOTAL RESULTS
    http_req_duration......: avg=20ms p(99.9)=2m0s p(99)=61.5s
    http_req_failed........: 2.50% 10 out of 400
    http_reqs..............: 400   40/s
  █ SCENARIO: browse
    http_req_duration......: avg=1ms p(99)=2ms
    http_req_failed........: 0.00% 0 out of 100
    http_reqs..............: 100   10/s
"""
K6_EXPORT = {
    "http_reqs": {"count": 400, "rate": 40},
    "http_req_failed": {"passes": 10, "fails": 390, "value": 0.025},
    "http_req_duration": {"p(99)": 61500},
}
K6_HANDLED = {
    "http_reqs": {"values": {"count": 400, "rate": 40}},
    "http_req_failed": {"values": {"rate": 0.025}},
    "http_req_duration": {"values": {"p(99)": 61500}},
}


def values(output):
    return read_load_output(output).values


@pytest.mark.parametrize(
    ("distribution", "latency"),
    [
        ("     99%  850.00us", 0.00085),
        ("     99%   12.50ms", 0.0125),
        ("     99%    1.50s ", 1.5),
        ("     99%    1.50m ", 90),
        (WRK2_DISTRIBUTION, 0.25),
        ("", None),
    ],
)
def test_wrk_latency(distribution, latency):
    assert values(WRK.format(distribution=distribution, errors="")).get("latency") == approx(
        latency
    )


def test_wrk_errors_are_those_of_its_last_report():
    errors = "  Socket errors: connect 100, read 100, write 50, timeout 5\n"
    errors += "  Non-2xx or 3xx responses: 245"
    first = WRK.format(distribution="99% 1.00s", errors="")
    output = (first + WRK.format(distribution="", errors=errors)).replace("\n", "\r\n")
    assert values(output) == approx({"request_rate": 100, "error_rate": 50, "error_share": 0.4})


def test_hey_counts_bad_statuses_and_failures():
    statuses = "  [200]\t60 responses\n  [302]\t10 responses\n  [404]\t10 responses\n\n"
    statuses += 'Error distribution:\n  [20]\tGet "http://127.0.0.1/": EOF'
    output = HEY.format(rate=10, last_percentile="0% in 0.0000 secs", statuses=statuses)
    assert values(output) == approx(
        {"request_rate": 10, "error_rate": 3, "error_share": 0.3, "latency": 0.9}
    )


def test_hey_lists_only_a_million_responses():
    statuses = "  [200]\t1000000 responses\nError distribution:\n  [400000]\tEOF"
    output = HEY.format(rate=400000, last_percentile="99%% in 0.0200 secs", statuses=statuses)
    assert values(output) == approx(
        {"request_rate": 400000, "error_rate": 40000, "error_share": 0.1, "latency": 0.02}
    )


@pytest.mark.parametrize(
    "output",
    [K6_OLD, K6_NEW, *(json.dumps({"metrics": m}, indent=2) for m in (K6_EXPORT, K6_HANDLED))],
    ids=["old", "new", "export", "handleSummary"],
)
def test_k6(output):
    assert values(output) == approx(
        {"request_rate": 40, "error_rate": 1, "error_share": 0.025, "latency": 61.5}
    )


# These are as k6 1.2.3 prints them.
K6_DROPPING = """
  █ TOTAL RESULTS

    HTTP
    http_req_duration..............: p(99)=245.15ms
    http_req_failed................: 50.00% 8 out of 16
    http_reqs......................: 16     16/s

    EXECUTION
    dropped_iterations.............: 12     12/s
    iterations.....................: 8      8/s

    NETWORK
    data_received..................: 288 kB 288 kB/s
    data_sent......................: 1.2 kB 1.2 kB/s
"""
K6_DROPPING_EXPORT = {
    "http_req_duration": {"p(99)": 245.15},
    "http_req_failed": {"passes": 8, "fails": 8, "value": 0.5},
    "http_reqs": {"count": 16, "rate": 16},
    "dropped_iterations": {"count": 12, "rate": 12},
    "iterations": {"count": 8, "rate": 8},
    "data_received": {"count": 288000, "rate": 288000},
}
K6_UNANSWERED = """
    dropped_iterations...: 19    12.657753/s
    data_received........: 0 B   0 B/s
    data_sent............: 150 B 100 B/s
"""


@pytest.mark.parametrize("output", [K6_DROPPING, json.dumps({"metrics": K6_DROPPING_EXPORT})])
def test_the_requests_of_iterations_that_k6_dropped_have_failed(output):
    found = read_load_output(output)
    assert found.values == approx(
        {"request_rate": 16, "error_rate": 32, "error_share": 0.8, "latency": 0.24515}
    )
    assert found.replies == Replies(count=16, mean_bytes=18000, error_count=8, unanswered_count=24)


@pytest.mark.parametrize(("completed", "share"), [(0, 1), (10, 1), (1000, 0.04)])
def test_the_timeouts_of_wrk2_have_failed_though_they_never_ended(completed, share):
    errors = "  Socket errors: connect 0, read 0, write 0, timeout 40"
    output = WRK.format(distribution="", errors=errors).replace("1000 req", f"{completed} req")
    assert values(output)["error_share"] == share


@pytest.mark.parametrize(
    ("output", "replies"),
    [
        (
            WRK.format(distribution="", errors="  Non-2xx or 3xx responses: 7"),
            Replies(count=1000, mean_bytes=2**20 / 1000, error_count=7),
        ),
        (
            HEY.format(rate="1\n  Total data:\t500 bytes", last_percentile="", statuses=STATUSES),
            Replies(count=10, mean_bytes=50, status_counts={200: 6, 302: 4}),
        ),
        (K6_UNANSWERED, Replies(unanswered_count=20)),
        (
            '{"replies": {"mean_bytes": 7.5, "status_counts": {"200": 6, "302": 4, "x": 1}}}',
            Replies(count=10, mean_bytes=7.5, status_counts={200: 6, 302: 4}),
        ),
        ('{"replies": {"count": 1e300, "status_counts": 3}}', Replies(count=2**53)),
        ('{"replies": "many"}', Replies()),
    ],
    ids=["wrk", "hey", "k6 with no answer", "JSON", "huge", "other JSON"],
)
def test_replies(output, replies):
    assert read_load_output(output).replies == replies


def test_k6_latency_is_never_that_of_a_part():
    assert "latency" not in values(K6_OLD.replace("p(99)=1m1.5s", ""))


def test_the_last_json_object_gives_its_standard_numbers():
    result = {"latency": 0.2, "request_rate": 7, "error_rate": True, "x": {"error_share": 1}}
    output = f'{{"latency": 9}}\nresult: {json.dumps(result, indent=2)}\ndone {{}} {{"oops\n'
    assert values(output) == {"latency": 0.2, "request_rate": 7}


@pytest.mark.parametrize(
    "output",
    [
        "",
        "done\n",
        '{"a": {"latency": 1}, "b',
        '{"latency": NaN}',
        '{"metrics": 1}',
        '{"a":' * 5000,
    ],
    ids=range(6),
)
def test_other_output_gives_nothing(output):
    assert values(output) == {}


DOCUMENT = '{"a": {"p(99.9)": 1, "runs": [{"ms": 2}], "b": {}}, "a.b": {"c": 3}, "n": -1, "s": "4"}'


@pytest.mark.parametrize(("path", "number"), [("a.p(99.9)", 1), ("a.runs.0.ms", 2), ("a.b.c", 3)])
def test_json_paths(path, number):
    assert number_at(last_object(DOCUMENT), path) == number


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("a.run.0", "a has the keys b, p(99.9), runs; did you mean runs?"),
        ("a.runs.1.ms", "a.runs has the indexes 0 to 0"),
        ("a", "a isn't a number; it has the keys"),
        ("n", "n is -1.0, not a finite number"),
        ("s", 's is "4", not a finite number'),
    ],
)
def test_a_wrong_json_path_says_what_is_there(path, words):
    with pytest.raises(MeasurementError) as raised:
        number_at(last_object(DOCUMENT), path)
    assert words in str(raised.value)
