"""A fake host's /proc and /sys in a folder, laid out as the kernel's documentation describes.

It has two NUMA nodes of four cores. CPUs n and n + 8 are hyperthreads of one core.
"""

import errno
import os
import shutil

from groningen.services.executor.isolation import kernel_files

CPU_COUNT = 16
_STALLS = "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n" + (
    "full avg10=0.00 avg60=0.00 avg300=0.00 total=0"
)
_V2_FILES = {
    "cgroup": {
        "cgroup.procs": "",
        "cgroup.threads": "",
        "cgroup.subtree_control": "",
        "cpu.stat": "usage_usec 0\nuser_usec 0\nsystem_usec 0\nthrottled_usec 0",
        "cpu.pressure": _STALLS,
        "memory.pressure": _STALLS,
    },
    "cpu": {"cpu.max": "max 100000", "cpu.weight": "100"},
    "cpuset": {"cpuset.cpus": "", "cpuset.mems": ""},
    "memory": {
        "memory.max": "max",
        "memory.swap.max": "max",
        "memory.current": "0",
        "memory.events": "low 0\nhigh 0\nmax 0\noom 0\noom_kill 0",
    },
}
_RDT_GROUP = {"schemata": "    L3:0=fffff;1=fffff\n    MB:0=100;1=100", "tasks": ""}
_RDT_INFO = {
    "L3/num_closids": 16,
    "L3/cbm_mask": "fffff",
    "L3/min_cbm_bits": 2,
    "MB/num_closids": 4,
    "MB/min_bandwidth": 10,
    "MB/bandwidth_gran": 10,
}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


class LaidOutHost:
    """It also does what the kernel would when a group is made or a file is written."""

    def __init__(self, root, monkeypatch):
        self.root = root
        self.own = root / "sys/fs/cgroup/system.slice/groningen.service"
        self.resctrl = root / "sys/fs/resctrl"
        self.writes = []
        # The name of a file, and a value that it refuses.
        self.refused = None
        mounts = (
            "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
            "51 23 0:44 / /sys/fs/resctrl rw,relatime - resctrl resctrl rw"
        )
        own = {"mountinfo": mounts, "cgroup": "0::/system.slice/groningen.service"}
        put(root / "proc/self", own | {"status": "Mems_allowed_list:\t0-1"})
        self.count_ticks()
        system = root / "sys/devices/system"
        put(system / "node", {"node0/cpulist": "0-3,8-11", "node1/cpulist": "4-7,12-15"})
        for cpu in range(CPU_COUNT):
            core = cpu % 8
            files = {"thread_siblings_list": f"{core},{core + 8}", "physical_package_id": core // 4}
            put(system / f"cpu/cpu{cpu}/topology", files)
        put(self.own, _V2_FILES["cgroup"])
        put(self.own, {"cgroup.controllers": "cpuset cpu io memory", "cgroup.procs": os.getpid()})
        put(self.resctrl, _RDT_GROUP)
        put(self.resctrl / "info", _RDT_INFO)
        monkeypatch.setattr(kernel_files, "make_group", self._make_group)
        monkeypatch.setattr(kernel_files, "remove_group", self._remove_group)
        monkeypatch.setattr(kernel_files, "write", self._write)

    def count_ticks(self, busy=0, steal=0):
        """The same for each CPU."""
        lines = [f"cpu{n} {busy} 0 0 500 0 0 0 {steal} 0 0" for n in range(CPU_COUNT)]
        put(self.root, {"proc/stat": "\n".join(["cpu  0 0 0 8000 0 0 0 0 0 0", *lines])})

    def rdt_groups(self):
        """Each one's schemata, by the name that the allocator gave."""
        return {
            folder.name.split("-", 3)[3]: (folder / "schemata").read_text().split()
            for folder in self.resctrl.glob("groningen-*")
        }

    def _make_group(self, path):
        path.mkdir()
        if path.parent == self.resctrl:
            put(path, _RDT_GROUP)
            return
        for controller in ["cgroup", *(path.parent / "cgroup.subtree_control").read_text().split()]:
            put(path, _V2_FILES[controller])

    def _remove_group(self, path):
        shutil.rmtree(path, ignore_errors=True)

    def _write(self, path, value):
        old, text = path.read_text(), str(value)
        if self.refused == (path.name, text):
            raise OSError(errno.EINVAL, f"can't write {value} to {path}: Invalid argument")
        self.writes.append((path.name, text))
        if path.name == "cgroup.subtree_control":
            if "+" in text and (path.parent / "cgroup.procs").read_text().strip():
                raise OSError(errno.EBUSY, "it holds processes")
            text = " ".join(word[1:] for word in text.split() if word[0] == "+")
        elif path.name in ("cgroup.procs", "tasks"):
            for file in self.root.rglob(path.name):
                file.write_text("\n".join(set(file.read_text().split()) - {text}))
            text = f"{path.read_text()}\n{text}"
        elif path.name == "schemata":
            text = "\n".join(_merged(line.strip(), text) for line in old.splitlines())
        path.write_text(f"{text}\n")


def _merged(line, written):
    if line[:3] != written[:3]:
        return line
    entries = dict(entry.split("=") for entry in f"{line[3:]};{written[3:]}".split(";"))
    return line[:3] + ";".join(map("=".join, entries.items()))
