import pytest

from groningen.state_folder import lock_state_folder
from tests.support.processes import groningen, running_in, write_script


def assert_refused(result, status, *phrases):
    assert result.returncode == status, result.stderr
    for phrase in phrases:
        assert phrase in result.stderr
    assert "Traceback" not in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--max-trials", "10"], "too small to confirm anything; it takes at least 16"),
        (["--max-trials", "99999999999"], "can't be used"),
        (["--max-time", "soon"], "takes a time like"),
        (["--range", "Xmx=2g..1g"], "2g is above 1g"),
        (["--range", "Xmx=1g"], "LOW..HIGH"),
        (["--guardrail", "wall_tim=5%"], "did you mean wall_time"),
        (["--weight", "throughput=nan"], "a weight must be"),
        (["--collector", "g2"], "no collector 'g2'"),
        (["--elites", "8", "--population", "6"], "elites must be from 0 to 5"),
        (["--production-log", "absent.log"], "absent.log"),
    ],
)
def test_wrong_options_are_refused_before_anything_starts(tmp_path, options, phrase):
    assert_refused(groningen("tune", *options, "--", "java", "Job", cwd=tmp_path), 2, phrase)
    assert list(tmp_path.iterdir()) == []


def test_a_program_that_does_not_exist(tmp_path):
    result = groningen("tune", "--json", "--", "no-such-program", cwd=tmp_path)
    assert_refused(result, 2, "no program 'no-such-program'")


def test_a_program_that_is_not_java(tmp_path):
    assert_refused(
        groningen("tune", "--", "true", cwd=tmp_path), 1, "without running a Java program"
    )


def test_a_program_that_is_not_java_and_never_ends(tmp_path):
    result = groningen("tune", "--start-timeout", "1s", "--", "sleep", "600", cwd=tmp_path)
    assert_refused(result, 1, "started no JVM within 1 s")
    assert running_in(tmp_path) == []


def test_a_program_that_fails_on_its_own_flags(tmp_path, java, job):
    result = groningen("tune", "--", java, "-XX:+NoSuchFlag", *job, cwd=tmp_path)
    assert_refused(result, 1, "Unrecognized VM option 'NoSuchFlag'")


def test_a_failing_programs_output_stays_text(tmp_path, java, job):
    body = rf"printf '\033[2J[red]hi\n' >&2; {java} {' '.join(job)} 1 1 throw"
    result = groningen("tune", "--", write_script(tmp_path / "start.sh", body), cwd=tmp_path)
    assert_refused(result, 1, "fails on its own flags", "| [red]hi", "the input is missing")
    assert "\x1b" not in result.stderr


def test_a_misspelt_flag_is_found_without_waiting_for_a_long_job(tmp_path, java, job):
    result = groningen(
        "tune", "--pin", "NewRation=2", "--", java, *job, 1, 1, "sleep", cwd=tmp_path
    )
    assert_refused(result, 2, "did you mean NewRatio")
    assert running_in(tmp_path) == []


def test_a_job_too_long_for_the_time_budget(tmp_path, java, job):
    result = groningen("tune", "--max-time", "6s", "--", java, *job, 1, 1, "sleep", cwd=tmp_path)
    assert_refused(result, 2, "time budget is too small")


def test_a_state_folder_that_is_in_use(tmp_path, java):
    with lock_state_folder(tmp_path / "state"):
        result = groningen("tune", "--state", "state", "--", java, "Job", cwd=tmp_path)
    assert_refused(result, 2, "is in use")


def test_nothing_to_resume(tmp_path):
    assert_refused(groningen("tune", "--resume", cwd=tmp_path), 2, "no pipeline to resume")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["executor"], "--driver command"),
        (["extractor", "--listen", "0.0.0.0:0"], "--unsafe-no-tls"),
        (["extracter"], "no service 'extracter'"),
    ],
)
def test_serve_refuses_what_is_unsafe_or_unknown(tmp_path, arguments, phrase):
    assert_refused(groningen("serve", *arguments, cwd=tmp_path), 2, phrase)


def test_a_state_folder_with_other_files_is_refused_and_left_alone(tmp_path):
    mine = tmp_path / "trials/results/mine.csv"
    mine.parent.mkdir(parents=True)
    mine.write_text("data")
    result = groningen("tune", "--state", ".", "--", "true", cwd=tmp_path)
    assert result.returncode == 2
    assert "has files that aren't Groningen's" in result.stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [mine]


@pytest.mark.parametrize(("name", "message"), [("last", "no pipeline has"), ("f00", "no pipeline")])
def test_a_warm_start_from_nothing(tmp_path, name, message):
    result = groningen("tune", "--warm-start", name, "--", "true", cwd=tmp_path)
    assert result.returncode in (1, 2)
    assert message in result.stderr
    assert "Traceback" not in result.stderr
