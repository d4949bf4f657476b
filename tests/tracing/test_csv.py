"""Tables of runs, as we write them and as others save them."""

import tracemalloc

import pytest

from groningen.errors import InputError
from groningen.tracing.overhead import measured_overhead
from groningen.tracing.table_csv import read_csv, write_csv
from groningen.v1.trace_pb2 import TRACING_FULL
from tests.support.traced import table

CLEAN = "input,seconds,parse,größe\na,1.5,1200,3\nb,2.25,1300000,0\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode() + b"\n\n",
        "Input;Seconds;parse;größe;\na;1,5;1.200;3;\n;;;;\nb;2,25;1.300.000;;\n".encode(),
        'sep=,\ninput, seconds,parse,größe\na,1.5,"1,200",3\nb,2.25,1.3E+06,0'.encode(),
    ],
)
def test_a_spreadsheets_file_reads_like_a_clean_one(saved):
    assert read_csv(saved).as_message() == read_csv(CLEAN.encode()).as_message()


@pytest.mark.parametrize(
    ("text", "seconds", "calls"),
    [
        ('seconds,f\n950.125,"1,200"', [950.125], [1200]),
        ("seconds;f\n950,125;1.200", [950.125], [1200]),
        ("seconds;f\n950.125;1'200\n0.5;1 200", [950.125, 0.5], [1200, 1200]),
        ('seconds,f\n"950,125",7\n"0,125",8', [950.125, 0.125], [7, 8]),
        ('seconds,f\n"1,200.5","1,300,000"', [1200.5], [1_300_000]),
        ("seconds;f\n1.200,5;1,3E+06", [1200.5], [1_300_000]),
        ("seconds;f\n1.5;1\u2019200", [1.5], [1200]),
        ("seconds\tf\n950.125\t1,300,000", [950.125], [1_300_000]),
    ],
)
def test_a_number_that_can_mean_only_one_thing_is_read(text, seconds, calls):
    runs = read_csv(text.encode())
    assert (runs.seconds.tolist(), runs.calls[:, 0].tolist()) == (seconds, calls)


def test_our_own_table_comes_back_and_its_inputs_stay_text():
    runs = table()
    runs.runs[0].input = '=cmd|"x", y'
    text = write_csv(runs)
    again = read_csv(text.encode())
    assert "\n\"'=cmd" in text and again.inputs == runs.inputs
    assert (again.calls == runs.calls).all() and again.times == pytest.approx(runs.times)


def test_untraced_times_may_be_a_column():
    runs = read_csv(b"seconds,untraced_seconds,f\n3,2,10\n6,4,20\n")
    assert measured_overhead(runs, TRACING_FULL).change == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "must name the columns"),
        (b"PK\3\4\0\0\xff\0\x81", "isn't UTF-8 text"),
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        ("seconds,f\n1,2".encode("utf-16-le"), "save it as UTF-8"),
        (b'seconds,f\n950.125,1\n"1,200",2', "line 3: seconds is '1,200', which may mean 1200 or"),
        (b"seconds;f\n950.125;1", "line 2: seconds is '950.125'.*no thousands separators"),
        (b'seconds,f\n"1,5",1\n950.125,2', "line 3: seconds is '950.125'"),
        (b"seconds;f\n1,5;1\n2.5;1\n1,200;1", "line 4: seconds is '1,200'"),
        (b"seconds\tf\n1.200\t5\n1.100,5\t3", "line 2: seconds is '1.200'"),
        (b'seconds,f\n1.200,5\n"1.100,5",3', "line 2: seconds is '1.200'"),
        (b"seconds;f\n1,200;5\n1,100.5;3", "line 2: seconds is '1,200'"),
        (b"seconds;f\n1,200;1,234,567", "line 2: seconds is '1,200'"),
        (b'seconds,busy_share,f\n1.200,"0,5",5', "line 2: seconds is '1.200'"),
        (b"seconds\tf\n1.200\t5\n950\t3", "line 2: seconds is '1.200'"),
        (b"seconds,f,\n1.5,1,200", "line 2 has 3 cells, for 2 columns"),
        (b"seconds,f\n1.5,5.000", "line 2: f is '5.000'"),
        (b"seconds,f\n1.5,1 2", "line 2: f must be 0 or more"),
        (b"seconds,f,f\n1,2,3", "2 columns named f"),
        (b"seconds,f\n1,2\n1", "line 3 has 1 cells"),
        (b"seconds,f\n1,many\n2,3", "line 2: f must be 0 or more"),
        (b"seconds,f\nnan,1", "line 2: seconds"),
    ],
)
def test_a_bad_table_is_refused_by_its_line(data, words):
    with pytest.raises(InputError, match=words):
        read_csv(data)


def test_whole_seconds_and_signatures_do_not_hide_a_german_file():
    runs = read_csv(b'seconds;"f(int,int,int)"\n2;12.345\n')
    assert (runs.methods, runs.calls[0, 0]) == (["f(int,int,int)"], 12345)


def test_totals_remarks_and_headings_in_words_are_no_runs_or_methods():
    rows = "".join(f"{each},0.5,7,1,fine\n" for each in range(1, 6))
    runs = read_csv(f"Seconds,GC Seconds,f,f Seconds,Remarks\n{rows}15,2.5,35,5,\n".encode())
    assert (len(runs), runs.methods, runs.gc_seconds[0], runs.times[0, 0]) == (5, ["f"], 0.5, 1)


def test_a_table_takes_memory_by_its_size_and_not_an_object_for_each_cell():
    header = "seconds" + "".join(f",f{each}" for each in range(200))
    data = (header + ("\n1" + ",1234567" * 200) * 200).encode()
    read_csv(CLEAN.encode())
    tracemalloc.start()
    try:
        assert read_csv(data).calls.sum() == 200 * 200 * 1234567
        assert tracemalloc.get_traced_memory()[1] < 7 * len(data)
    finally:
        tracemalloc.stop()


def test_a_cell_may_have_line_breaks_and_a_line_may_end_in_any_way():
    runs = read_csv(b'input,seconds,f\r"a\r\n\nb",1,2\r\n\nc,3,4')
    assert (runs.inputs, runs.calls.tolist()) == (["a\r\n\nb", "c"], [[2], [4]])


def test_a_table_past_a_limit_is_told_which():
    with pytest.raises(InputError, match="more than 5,000 runs"):
        read_csv(b"seconds,f" + b"\n1,2" * 5001)
    with pytest.raises(InputError, match="more than 1,000,000 columns"):
        read_csv(b"seconds" + b",f" * 1_000_000)
