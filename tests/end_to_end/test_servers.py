"""`groningen tune` on a real server under hey."""

import re
import shlex
import shutil
import signal
import subprocess

import pytest

from tests.conftest import unavailable
from tests.support.canaries import LOSING_A_THREAD, OWN_FLAGS, SHRUNK, SOME_204
from tests.support.processes import GRONINGEN, running_in, write_script

DIFFERENCES = {
    SHRUNK: r"its replies had \d+ B on average, where the baseline's had 1\d(\.\d)? KiB",
    SOME_204: r"\d\d\.\d% of its replies had the status 204, where 0\.0% of the baseline's had",
    LOSING_A_THREAD: r'a thread died.*"worker-1" java\.lang\.IllegalStateException',
}


@pytest.mark.slow
def test_behind_a_start_script_candidates_that_do_other_work_are_invalid(tmp_path, java, server):
    hey = shutil.which("hey") or unavailable("hey")
    body = f"{java} -version\n{shlex.join([java, *OWN_FLAGS, *server])} $GRONINGEN_PORT"
    load = f"{hey} -c 1 -n 200 -q 300 http://127.0.0.1:{{port}}/catalogue"
    command = [GRONINGEN, "tune", "--goal=footprint", "--load", load, "--max-warmup=0s"]
    command += ["--seed=1", *(f"--candidate={each}" for each in DIFFERENCES)]
    command += ["--", write_script(tmp_path / "start.sh", body)]
    said = ""
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as tune:
        try:
            for line in tune.stderr:
                said += line
                if said.count("scores 0") == len(DIFFERENCES):
                    break
        finally:
            tune.send_signal(signal.SIGINT)
            tune.communicate()
    for difference in DIFFERENCES.values():
        assert re.search(f"scores 0, different work: {difference}", said), said
    assert running_in(tmp_path) == []
