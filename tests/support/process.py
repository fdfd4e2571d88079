"""Running programs, profiled or not, under a time limit."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from support.build import ARM_BUILD, LIBRARY
from support.machine import emulate_if_needed
from support.profile import Profile

TIME_LIMIT = 120
DEFAULT_RATE = 512 * 1024
SEED = int(os.environ.get("TEST_SEED", 1))


def environment(preload=(LIBRARY,), env=None, **settings):
    """rate=1 stands for HEAPPROF_RATE=1, and so on. seed=None leaves sampling to chance."""
    settings = {"seed": SEED, **settings}
    result = {name: value for name, value in os.environ.items()
              if not name.startswith(("HEAPPROF_", "LD_PRELOAD", "MAKE", "MFLAGS", "DEBUGINFOD_",
                                      "NO_COLOR"))}
    result.update({f"HEAPPROF_{name.upper()}": str(value) for name, value in settings.items()
                   if value is not None})
    if preload:
        result["LD_PRELOAD"] = ":".join(map(str, preload))
    return {**result, **(env or {})}


@contextlib.contextmanager
def started(*command, popen=None, **options):
    """Whatever happens, nothing of the process's group outlives the block."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    variables = environment(**options)
    words = emulate_if_needed([str(word) for word in command], variables, ARM_BUILD / "root")
    with subprocess.Popen(words, env=variables, text=True,
                          errors="backslashreplace", start_new_session=True,
                          **{**streams, **(popen or {})}) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(*command, status=0, stdin="", time_limit=TIME_LIMIT, **options):
    """Runs it profiled, unless `preload` says otherwise. status=None accepts any status."""
    with started(*command, **options) as process:
        stdout, stderr = process.communicate(stdin, timeout=time_limit)
    assert status is None or process.returncode == status, stderr
    result = subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
    result.pid = process.pid
    return result


def run_plain(*command, **options):
    return run(*command, preload=(), **options)


def without_randomisation():
    """Older sanitizers cannot start in the address space that newer kernels randomise."""
    words = ["setarch", "-R"]
    return words if run_plain(*words, "true", status=None).returncode == 0 else []


def profile_of(*command, **options):
    """Runs a program that has nothing to complain of, and reads what it leaves."""
    assert run(*command, **options).stderr == ""
    return Profile("heap.pb.gz")


def wait_until(condition, time_limit=60):
    deadline = time.monotonic() + time_limit
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def numbered_dumps(pid="*", directory="."):
    return sorted(Path(directory).glob(f"*.{pid}.[0-9][0-9][0-9][0-9]*.pb.gz"),
                  key=lambda path: [int(word) for word in path.name.split(".")[-4:-2]])


def dump_by_signal(pid, number=signal.SIGUSR2):
    """Signals the process, and reads heap.pb.gz once it is the answer."""
    count = len(numbered_dumps(pid))
    os.kill(pid, number)
    newest = wait_until(lambda: numbered_dumps(pid)[count:])[-1]
    latest = Path("heap.pb.gz")
    wait_until(lambda: latest.exists() and latest.read_bytes() == newest.read_bytes())
    return Profile(latest)
