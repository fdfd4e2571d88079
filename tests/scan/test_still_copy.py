"""What a still copy holds, and the limits on its memory and on the pause."""

import gzip
import re
from pathlib import Path

import pytest

from support.hazard import require_root
from support.pausing import WAYS, busy, facts, noted, scan, scanning, target, way_taken
from support.process import wait_until
from support.running import after, status_of

SECRET = "correct-horse-battery-staple-0123456789"
MIB = 1 << 20


def odd_places(way, keeping, gibibytes):
    return target("odd_places", way, keeping, gibibytes, SECRET, is_ready=False, rate=1)


def pid_once_waiting(process):
    pid = int(process.stdout.readline())
    wait_until(lambda: status_of(pid)["State"][0] == "S")
    return pid


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("keeping, lost", [("holds", 0), ("drops", 10)])
@pytest.mark.parametrize("is_old_kernel, gibibytes", [(0, 1024), (1, 4)])
def test_pointers_count_wherever_the_process_can_have_put_them(
        way, keeping, lost, is_old_kernel, gibibytes):
    with odd_places(way, keeping, gibibytes) as process:
        pid = pid_once_waiting(process)
        before = status_of(pid)
        scan(pid, no_ioctl=is_old_kernel)
        assert way_taken() == way and int(facts()["unreachable_objects"]) == lost
        assert int(status_of(pid)["VmRSS"].split()[0]) < int(before["VmRSS"].split()[0]) + 1024


@pytest.mark.parametrize("keeping", ["holds", "drops"])
def test_no_byte_of_the_heap_is_printed_or_written(keeping):
    with odd_places("cloning", keeping, 1) as process:
        pid = pid_once_waiting(process)
        results = [scan(pid), scan(pid, "--json")]
    written = gzip.decompress(Path("scan.pb.gz").read_bytes()).decode("latin-1")
    text = written + "".join(result.stdout + result.stderr for result in results)
    assert [at for at in range(len(SECRET) - 7) if SECRET[at:at + 8] in text] == []


def test_the_copy_is_kept_out_of_core_dumps():
    with target("idle", "copying", 80) as process, scanning(process.pid, hang=1) as command:
        wait_until(lambda: noted("source"))
        regions = re.findall(r"(?s)\nSize: +(\d+) kB.*?VmFlags:(.*?)\n",
                             Path(f"/proc/{command.pid}/smaps").read_text())
        large = [flags.split() for size, flags in regions
                 if int(size) >= 80 * 1024 and " wr" in flags]
        assert large and all("dd" in flags for flags in large)


def test_a_pause_that_would_be_too_long_is_not_begun():
    with target("idle", "copying", 80) as process:
        message = scan(process.pid, "--max-pause", "10ms", status=2).stderr
        assert re.search(r"its 8\d\S* MiB would pause it for about \d.*--max-pause is 10", message)
        assert noted("step") == []


def test_the_process_is_let_go_at_the_limit_even_if_the_copy_hangs():
    with busy("copying") as process:
        with scanning(process.pid, "--max-pause", "1s", hang=1) as command:
            wait_until(lambda: noted("source"))
            process.check()
            Path("go-on").touch()
            assert re.search("the pause reached the 1.* of --max-pause", command.communicate()[1])
            assert command.returncode == 2 and not Path("scan.pb.gz").exists()


@pytest.mark.full
def test_a_long_pause_is_announced_before_it_begins():
    with target("idle", "copying", 2048) as process:
        message = scan(process.pid, status=-9, step=1, signal=9).stderr
        assert re.search(rf"process {process.pid} for about \d.* to copy its 2\S* GiB", message)


def with_cgroup(version, limit, cache=0):
    """A script after which both processes seem to be in a cgroup that has 100 MiB in use."""
    files = {1: {"memory/memory.limit_in_bytes": limit * MIB,
                 "memory/memory.usage_in_bytes": 100 * MIB,
                 "memory/memory.stat": f"cache 0\ntotal_inactive_file {cache * MIB}"},
             2: {"memory.max": limit * MIB, "memory.high": "max", "memory.current": 100 * MIB,
                 "memory.stat": f"anon 0\ninactive_file {cache * MIB}"}}[version]
    Path("groups/memory").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        Path("groups", name).write_text(f"{text}\n")
    Path("membership").write_text({1: "4:memory:/pod/box\n0::/\n", 2: "0::/pod/box\n"}[version])
    return ("mount --bind groups /sys/fs/cgroup; mount --bind membership /proc/$$/cgroup; "
            "mount --bind membership /proc/$3/cgroup")


def with_available(mebibytes):
    Path("meminfo").write_text(f"MemTotal: 99999999 kB\nMemAvailable: {mebibytes * 1024} kB\n")
    return "mount --bind meminfo /proc/meminfo"


def scan_after(script, status):
    """Scans a process of 80 MiB. In the script, $3 is its pid."""
    require_root()
    with target("idle", "cloning", 80) as process:
        words = ["unshare", "--mount", *after(script)]
        return scan(process.pid, status=status, within=words).stderr


@pytest.mark.parametrize("script, obstacle", [
    (lambda: with_available(50), "memory, but the machine has only 50 MiB"),
    (lambda: with_cgroup(1, 140, cache=10), "memory, but heapprof's cgroup leaves only 50 MiB"),
    (lambda: with_cgroup(2, 140, cache=10), "memory, but heapprof's cgroup leaves only 50 MiB"),
    (lambda: "ulimit -v 90000", "address space, but ulimit -v leaves only"),
    (lambda: "ulimit -d 90000", "address space, but ulimit -d leaves only")],
    ids=["machine", "cgroup1", "cgroup2", "address space", "data"])
def test_without_the_memory_it_says_what_it_needs_and_does_not_pause(script, obstacle):
    need = re.search(rf"need (\d+) MiB of {obstacle}", scan_after(script(), 2))
    assert 80 < int(need[1]) < 160 and noted("step") == []


@pytest.mark.parametrize("script, way", [
    (lambda: with_available(150), "copying"), (lambda: with_available(200), "cloning"),
    (lambda: with_cgroup(2, 250), "copying"), (lambda: with_cgroup(2, 300), "cloning")])
def test_there_is_a_clone_only_if_every_page_could_be_written_meanwhile(script, way):
    scan_after(script(), 0)
    assert way_taken() == way
