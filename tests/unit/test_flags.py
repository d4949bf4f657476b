import pytest

from groningen.formatting.reasons import render
from groningen.hotspot.flags import first_mismatch, full_name, is_tuning_flag, merged_settings
from groningen.sizes import MIB, format_size, parse_size


@pytest.mark.parametrize(("text", "size"), [("512m", 512 * MIB), ("2G", 2048 * MIB), ("7", 7)])
def test_sizes_read_and_write_as_a_jvm_has_them(text, size):
    assert parse_size(text) == size
    assert format_size(size) == text.lower()


@pytest.mark.parametrize("text", ["", "1.5g", "12mb", "9999999999t", "m"])
def test_what_is_no_size_is_refused(text):
    assert parse_size(text) is None


def test_the_last_flag_wins_across_spellings():
    settings = merged_settings(["-Xmx1g", "-Xmn64m", "-XX:MaxHeapSize=2g", "-XX:-UseG1GC"])
    assert settings == {
        "MaxHeapSize": "2g",
        "NewSize": "64m",
        "MaxNewSize": "64m",
        "UseG1GC": "false",
    }


@pytest.mark.parametrize("name", ["Xmx", "-Xmx", "heap", "-XX:MaxHeapSize"])
def test_a_flag_can_be_named_as_people_know_it(name):
    assert full_name(name) == "MaxHeapSize"


@pytest.mark.parametrize(
    "argument",
    [
        "-Dpassword=1",
        "-javaagent:a.jar",
        "-XX:ArchiveClassesAtExit=app.jsa",
        "-XX:OnError=reboot",
        "-Xlog:gc",
    ],
)
def test_arguments_with_secrets_or_side_effects_are_not_kept(argument):
    assert not is_tuning_flag(argument)


def test_a_mismatch_names_the_flag_that_won():
    effective = {"MaxHeapSize": str(1024 * MIB)}
    mismatch = first_mismatch(["-Xmx64m"], ["-Xmx64m", "-Xmx1g"], effective)
    assert render(mismatch) == "-Xmx64m was overridden by -Xmx1g"


def test_a_mismatch_names_what_the_jvm_chose():
    mismatch = first_mismatch(["-Xmn24m"], ["-Xmn24m"], {"NewSize": str(76 * MIB)})
    assert render(mismatch) == "-Xmn24m was overridden by the JVM, which chose NewSize=76m"


def test_alignment_and_number_formats_are_no_mismatch():
    flags = ["-Xmx33m", "-XX:ZAllocationSpikeTolerance=1.5"]
    effective = {"MaxHeapSize": str(34 * MIB), "ZAllocationSpikeTolerance": "1.500000"}
    assert first_mismatch(flags, ["-Xmx1g", *flags], effective) is None
