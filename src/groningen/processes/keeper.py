"""Runs one command, and ends its whole process tree when it exits or the control socket closes.

    python -I -S keeper.py CONTROL_FD GRACE_SECONDS STOP_SIGNAL CPUS GROUP_FILES FILTER COMMAND...

The kernel closes the socket however the other side dies, which is why this is a process of its
own. It starts once for each trial, so it imports only what is quick to import. It writes one
line to the socket: "error MESSAGE", "unconfined MESSAGE", or
"exit STATUS WALL_SECONDS USER_SECONDS SYSTEM_SECONDS KILLED_PID...".

A byte on the socket also ends the command, and cuts its grace period short.

The command is held to the CPUS, and joins cgroups through the GROUP_FILES. Each is a list of lines,
and may be empty. The keeper stays outside, where no limit of the command's can kill it.

FILTER is empty, or "SOCKET_FD SECCOMP_SYSCALL HEX_CODE": a seccomp filter for the command, whose
listener is sent through that socket.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds slow enums
import ctypes
import errno
import os
import resource
import select
import sys
import time

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_SET_MODE_FILTER = 1
# NEW_LISTENER and SPEC_ALLOW, first with WAIT_KILLABLE_RECV, which needs Linux 5.19.
SECCOMP_FLAG_CHOICES = (8 | 4 | 32, 8 | 4)
# The byte that goes with the listener says whether setuid programs still gain their privileges.
KEPT_PRIVILEGES, LOST_PRIVILEGES = b"k", b"l"
# A build tool's JVM may outlive the client that started it by a moment.
LINGERING_SECONDS = 3
URGENT_GRACE_SECONDS = 0.3

prctl = ctypes.CDLL(None).prctl


def read(path: str) -> bytes:
    with open(path, "rb") as file:  # noqa: PTH123 - pathlib is slow to import
        return file.read()


def own_environment() -> dict[bytes, bytes]:
    """Return the environment exactly as this process received it."""
    # Python may have added LC_CTYPE to os.environ, which would change a JVM's encoding.
    entries = (entry.partition(b"=") for entry in read("/proc/self/environ").split(b"\0"))
    return {name: value for name, _, value in entries if name}


def replace_child(command: list[str], environment: dict[bytes, bytes]) -> None:
    """Exec the command, set to die with its parent. Call this after a fork. Raises OSError."""
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(command[0], command, environment)


def confine(cpus: str, group_files: str, control: int) -> None:
    what = ""
    try:
        for what in group_files.splitlines():
            os.write(os.open(what, os.O_WRONLY), b"%d\n" % os.getpid())
        if cpus:
            what = "its CPUs"
            os.sched_setaffinity(0, map(int, cpus.split()))
    except OSError as error:
        os.write(control, f"unconfined {what}: {error.strerror}\n".encode())
        os._exit(127)


def install_filter(socket_fd: str, syscall_number: str, hex_code: str) -> None:
    """Install a seccomp filter, and send its listener. If the kernel refuses, send none."""
    import _socket

    code = ctypes.create_string_buffer(bytes.fromhex(hex_code))
    program = (ctypes.c_ulong * 2)(len(code) // 8, ctypes.addressof(code))
    libc, channel = ctypes.CDLL(None, use_errno=True), _socket.socket(fileno=int(socket_fd))
    for message in (KEPT_PRIVILEGES, LOST_PRIVILEGES):
        for flags in SECCOMP_FLAG_CHOICES:
            listener = libc.syscall(int(syscall_number), SECCOMP_SET_MODE_FILTER, flags, program)
            if listener >= 0:
                rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, bytes(ctypes.c_int(listener)))
                channel.sendmsg([message], [rights])
                channel.close()
                return
        if ctypes.get_errno() != errno.EACCES:
            break
        # Only an administrator may install a filter without this.
        prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    channel.close()


def exec_command(command: list[str], control: int) -> None:
    try:
        # Shells make background jobs ignore SIGINT, but load commands are stopped with it.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        replace_child(command, own_environment())
    except OSError as error:
        os.write(control, f"error {error.strerror}\n".encode())
    finally:
        os._exit(127)


def wait_for_exit(child: int, wakeup: int, control: int) -> int | None:
    """Wait for the child and return its wait status, or None if `control` becomes readable."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == child:
            return status
        if pid:
            continue
        if wakeup not in select.select([wakeup, control], [], [])[0]:
            return None
        os.read(wakeup, 4096)


def is_urgent(control: int) -> bool:
    try:
        return bool(select.select([control], [], [], 0)[0] and os.read(control, 64))
    except OSError:
        return False


def stop_gracefully(child: int, stop_signal: int, wakeup: int, seconds: float) -> int | None:
    """Signal the child's process group, wait for it to end, and return the child's wait status."""
    # The whole group is awaited, since a script may die before the program that it started.
    deadline, status = time.monotonic() + seconds, None
    try:
        os.killpg(child, stop_signal)
        while (left := deadline - time.monotonic()) > 0:
            pid, latest = os.waitpid(-child, os.WNOHANG)
            status = latest if pid == child else status
            if not pid and select.select([wakeup], [], [], left)[0]:
                os.read(wakeup, 4096)
    except OSError:
        return status
    return status


def children() -> list[int]:
    found = []
    for name in os.listdir("/proc"):  # noqa: PTH208
        if name.isdigit():
            try:
                parent = read(f"/proc/{name}/stat").rpartition(b")")[2].split()[1]
            except (OSError, IndexError):
                continue
            if int(parent) == os.getpid():
                found.append(int(name))
    return found


def is_jvm(pid: int) -> bool:
    try:
        return read(f"/proc/{pid}/comm") == b"java\n"
    except OSError:
        return False


def running_children() -> list[int]:
    """Reap the children that have ended, and return the pids of those still running."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            continue
    except ChildProcessError:
        return []
    return children()


def wait_for_all(pids: set[int], wakeup: int, seconds: float) -> bool:
    """Wait up to `seconds` for the given children to end, and return whether they all did."""
    deadline = time.monotonic() + seconds
    while pids.intersection(running_children()):
        if not select.select([wakeup], [], [], max(0, deadline - time.monotonic()))[0]:
            return False
        os.read(wakeup, 4096)
    return True


def stop_children(stop_signal: int, wakeup: int, seconds: float) -> set[int]:
    """Signal the child processes that are still running, wait for them, and return their pids."""
    pids = set(running_children())
    for pid in pids:
        try:
            os.kill(pid, stop_signal)
        except PermissionError:
            continue
    wait_for_all(pids, wakeup, seconds)
    return pids


def kill_descendants() -> set[int]:
    """Kill every descendant of this process, and return their pids."""
    # As a subreaper we inherit each orphan, so it is enough to kill children until none is left.
    killed: set[int] = set()
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in children():
                killed.add(pid)
                try:
                    os.kill(pid, signal.SIGKILL)
                except PermissionError:
                    continue
            os.wait()
    except ChildProcessError:
        return killed


def start(command: list[str], control: int) -> tuple[int, float]:
    """Start the command in a process group of its own, and return its pid and its start time."""
    clock, clock_writer = os.pipe()
    child = os.fork()
    if child == 0:
        os.setpgid(0, 0)
        confine(sys.argv[4], sys.argv[5], control)
        if sys.argv[6]:
            install_filter(*sys.argv[6].split())
        # The clock starts only now, as joining a cgroup can take tens of milliseconds.
        os.write(clock_writer, str(time.monotonic()).encode())
        exec_command(command, control)
    os.close(clock_writer)
    return child, float(os.read(clock, 64) or time.monotonic())


def main() -> None:
    control, grace_seconds, command = int(sys.argv[1]), float(sys.argv[2]), sys.argv[7:]
    os.set_inheritable(control, False)
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    wakeup, wakeup_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup_writer)
    signal.signal(signal.SIGCHLD, lambda *_: None)

    child, started = start(command, control)
    # A `pkill` that also hits us must not stop us from cleaning up.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)

    status = wait_for_exit(child, wakeup, control)
    ended = time.monotonic()
    jvms = set(filter(is_jvm, running_children())) if status is not None else None
    if jvms and wait_for_all(jvms, wakeup, LINGERING_SECONDS):
        ended = time.monotonic()
    if is_urgent(control):
        grace_seconds = min(grace_seconds, URGENT_GRACE_SECONDS)
    stop_signal, deadline = int(sys.argv[3]), time.monotonic() + grace_seconds
    if status is None and grace_seconds:
        status = stop_gracefully(child, stop_signal, wakeup, grace_seconds)
    left = deadline - time.monotonic()
    stopped = stop_children(stop_signal, wakeup, left) if left > 0 else set()
    killed = stopped | kill_descendants()

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    exit_status = -signal.SIGKILL if status is None else os.waitstatus_to_exitcode(status)
    report = ["exit", exit_status, ended - started, usage.ru_utime, usage.ru_stime, *killed]
    try:
        os.write(control, " ".join(map(str, report)).encode() + b"\n")
    except OSError:
        # The parent process is gone.
        return


if __name__ == "__main__":
    main()
    os._exit(0)
