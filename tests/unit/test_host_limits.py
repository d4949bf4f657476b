"""Reading a host's CPU and memory limits, from fake cgroup folders."""

from groningen.processes import limits
from groningen.sizes import MIB


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root, root / "own"


def test_an_ancestors_limits_hold_on_cgroup_v2(tmp_path):
    files = {
        "own": "0::/pod/app",
        "pod/app/memory.max": "max",
        "pod/app/cpu.max": "max 100000",
        "pod/memory.max": 512 * MIB,
        "pod/memory.current": 300 * MIB,
        "pod/memory.stat": f"anon {100 * MIB}\nactive_file {50 * MIB}\ninactive_file {150 * MIB}",
        "pod/cpu.max": "50000 100000",
    }
    assert limits.available_memory_bytes(*lay_out(tmp_path, files)) == 412 * MIB
    assert limits.cpu_count(*lay_out(tmp_path, files)) == 1


def test_a_container_sees_its_limits_at_the_top_on_cgroup_v1(tmp_path):
    files = {
        "own": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
        "memory/memory.limit_in_bytes": 256 * MIB,
        "memory/memory.usage_in_bytes": 56 * MIB,
        "memory/memory.stat": "total_inactive_file 0",
        "cpu/cpu.cfs_quota_us": 100000,
        "cpu/cpu.cfs_period_us": 100000,
    }
    assert limits.available_memory_bytes(*lay_out(tmp_path, files)) == 200 * MIB
    assert limits.cpu_count(*lay_out(tmp_path, files)) == 1
