"""`heapprof run` has all of every process, wherever it runs, or says what it lacks."""

import contextlib
import mmap
import os
import re
import shutil
import signal
import socket
import struct
import tempfile
import time
from pathlib import Path

import pytest
from support.build import BUILD, program
from support.command import COMMAND, answer, heapprof
from support.expected import CERTAIN
from support.hazard import in_namespaces, require_root
from support.process import numbered_dumps, run_plain, wait_until
from support.profile import Profile
from support.running import (SPRAWLED_BLOCKS, after, children_of, profiles, running, status_of,
                             with_place)
from support.server import Server
from support.system_calls import numbers_of

MADV_POPULATE_WRITE = 23


def daemon(*arguments):
    return [program("daemons.c"), *arguments]


def refusing(call, least=0, most=2**32 - 1):
    return daemon("refuse_and_run", *numbers_of([call]), least, most)


@pytest.fixture
def short_directory():
    """The test's own directory may have too long a name for a socket."""
    with tempfile.TemporaryDirectory() as path:
        yield path


def next_line(process):
    print(file=process.stdin, flush=True)
    return process.stdout.readline()


def check_sprawled(count):
    """So many processes have each sprawled, and their profiles lack nothing."""
    found = [profile for profile in profiles() if "numbered_site" in profile.names.values()]
    assert [profile.flat("inuse_objects")["numbered_site"] for profile in found] == [
        SPRAWLED_BLOCKS] * count
    assert [profile.warnings for profile in found] == [[]] * count


@pytest.mark.parametrize("file_system", ["overlayfs", "ramfs", "full", "read-only", "missing"])
def test_the_temporary_directory_does_not_matter(file_system):
    within = [*in_namespaces("--mount"), *with_place(file_system)]
    with running(program("live.c"), "deaf", within=within) as process:
        process.stdout.readline()
        # This is longer than `run` takes to look at its processes.
        time.sleep(1.2)
        next_line(process)
        process.communicate(timeout=60)
    (profile,) = profiles()
    assert (profile.total("inuse_space"), profile.facts["reason"]) == (2 * CERTAIN, "exit")


def test_removing_the_temporary_directory_loses_no_process(short_directory):
    with running("--rate", 1, *daemon("work_in_two_parts"),
                 env={"TMPDIR": short_directory}) as process:
        process.stdout.readline()
        shutil.rmtree(short_directory)
        process.communicate("\n" * 6, timeout=60)
    assert [profile.total("alloc_objects") for profile in profiles()] == [1000] * 3


@pytest.mark.parametrize("rights", ["setuid", "chroot", "chroot setuid", "network setuid"])
def test_a_daemon_that_gives_up_rights_is_whole_and_so_is_its_child(rights):
    require_root()
    os.mkdir("empty")
    heapprof("run", "--rate", 1, *daemon("give_up_and_sprawl", rights), status=137)
    check_sprawled(2)


def test_a_daemon_in_a_chroot_has_names_and_lines_while_it_runs():
    require_root()
    os.mkdir("empty")
    with running("--rate", 1, "--every", "100ms", "--keep", 1,
                 *daemon("give_up_and_sprawl", "chroot setuid")) as process:
        process.stdout.readline()
        heapprof("dump", children_of(process.pid)[-1], "-o", "dumped")
        wait_until(lambda: os.path.exists("heap.pb.gz"))
        process.communicate(timeout=60)
    for path in "dumped", "heap.pb.gz":
        site = answer("top", "--by=line", "--no-symbolize", path)["sites"][0]
        assert (site["function"], Path(site["file"]).name) == ("held", "daemons.c")
        assert Profile(path).warnings == []


def test_a_program_that_is_started_as_another_user_is_whole():
    require_root()
    # That user may not enter the test's directory, so the files come as descriptors.
    with open(BUILD / "libheapprof.so") as library, open(program("live.c")) as app:
        heapprof("run", "env", f"LD_PRELOAD=/proc/self/fd/{library.fileno()}", "setpriv",
                 "--reuid=65534", f"/proc/self/fd/{app.fileno()}", "fork_and_die", 0, status=137,
                 popen={"pass_fds": [library.fileno(), app.fileno()]})
    assert sorted(profile.total("inuse_space") // CERTAIN for profile in profiles())[-2:] == [1, 2]


def segments_made_by(pids):
    return [line for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
            if line.split()[4] in pids]


@pytest.mark.parametrize("outside, inside", [(200, "200"), ("unlimited", "0")])
def test_a_limit_on_the_size_of_files_loses_nothing(outside, inside):
    run_plain(*after(f"ulimit -f {outside}"), COMMAND, "run", "--rate", 1,
              *after(f"ulimit -f {inside}"), *daemon("give_up_and_sprawl", ""), status=137)
    check_sprawled(2)
    assert segments_made_by({profile.facts["pid"] for profile in profiles()}) == []


def test_a_limit_that_leaves_no_room_for_profiles_is_reported_once_and_counted():
    result = run_plain(*after("ulimit -f 0"), COMMAND, "run", *daemon("start_children", 5, 0))
    assert "5 profiles could not be written" in result.stderr and os.listdir() == []
    assert result.stderr.count("File too large") == 2 and "no profile" not in result.stderr


def test_more_processes_at_once_than_we_have_descriptors_are_all_there():
    with running("--http", 0, *daemon("start_children", 300, 1),
                 within=after("ulimit -n 200")) as process:
        server = Server(process)
        process.stdout.readline()
        assert server.profile().counts("in_child")[0] == 300
        process.communicate(timeout=60)
    assert [profile.total("inuse_space") for profile in profiles()] == [CERTAIN] * 300


def test_a_daemon_that_outlives_the_run_writes_nothing_and_can_be_read(short_directory):
    with running("--rate", 1, *daemon("leave_a_daemon"),
                 env={"TMPDIR": short_directory}) as process:
        pid = process.stdout.readline().strip()
        process.stdout.readline()
        assert process.wait(timeout=60) == 0
        files = sorted(Path().rglob("*"))
        next_line(process)
        heapprof("dump", pid, "-o", "dumped")
        assert Profile("dumped").total("inuse_objects") == 1 + SPRAWLED_BLOCKS
        os.remove("dumped")
        words = process.communicate(timeout=60)[1]
    assert sorted(Path().rglob("*")) == files and os.listdir(short_directory) == []
    assert words.endswith("1 process is still running. heapprof dump PID gives a later profile.\n")
    assert Profile("heap.pb.gz").total("inuse_space") == CERTAIN


def test_a_program_in_namespaces_of_its_own_has_its_own_resident_size():
    sandbox = in_namespaces("--pid", "--fork", "--net", "--ipc")
    with running("--every", "100ms", *sandbox, *daemon("touch_and_wait")) as process:
        process.stdout.readline()
        count = len(numbered_dumps(1))
        wait_until(lambda: len(numbered_dumps(1)) > count + 1)
        process.communicate(timeout=60)
    running_then, ended = map(Profile, numbered_dumps(1)[-2:])
    assert (running_then.facts["reason"], ended.facts["reason"]) == ("interval", "exit")
    for profile in running_then, ended:
        assert CERTAIN < int(profile.facts["resident_bytes"]) < 1.25 * CERTAIN


def test_a_run_that_sees_another_namespaces_proc_is_not_misled_by_it():
    run_plain(*in_namespaces("--pid", "--fork"), COMMAND, "run", *daemon("start_children", 20, 1))
    assert [profile.facts["reason"] for profile in profiles()] == ["exit"] * 20


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_last_profile_has_the_resident_size(is_killed):
    with running("--http", 0, *daemon("touch_and_wait")) as process:
        server = Server(process)
        process.stdout.readline()
        if is_killed:
            server.metrics()
            os.kill(children_of(process.pid)[-1], signal.SIGKILL)
        process.communicate(timeout=60)
    assert CERTAIN < int(Profile("heap.pb.gz").facts["resident_bytes"]) < 1.25 * CERTAIN


def test_http_counts_what_a_worker_allocated_after_the_last_request_that_saw_it():
    with running("--rate", 1, "--http", 0, *daemon("work_in_two_parts")) as process:
        server = Server(process)
        process.stdout.readline()
        for worker in range(10):
            next_line(process)
            assert server.metrics()["heapprof_allocated_objects_total"] == 1000 * worker + 1
            next_line(process)
            assert server.metrics()["heapprof_allocated_objects_total"] == 1000 * (worker + 1)
        assert server.profile().counts("in_child") == (10_000, 1_000_000, 0, 0)
        process.communicate(timeout=60)


def test_http_totals_do_not_fall_when_a_process_that_gave_up_rights_ends():
    require_root()
    with running("--rate", 1, "--http", 0, "sh", "-c", '"$@"; exec cat', "sh",
                 *daemon("give_up_and_sprawl", "setuid")) as process:
        server = Server(process)
        process.stdout.readline()
        before = server.metrics()["heapprof_allocated_objects_total"]
        print(file=process.stdin, flush=True)
        wait_until(lambda: len(numbered_dumps()) >= 2)
        assert server.metrics()["heapprof_allocated_objects_total"] >= before > 2 * SPRAWLED_BLOCKS
        process.communicate(timeout=60)


def test_http_totals_never_fall_while_programs_come_and_go():
    static = program("heap_layout.c", "-static")
    script = f"for i in $(seq 150); do ls / | wc; env {static}; done > /dev/null; touch done; read"
    with running("--rate", 1, "--http", 0, "--keep", 0, "bash", "-c", script) as process:
        server = Server(process)
        wait_until(lambda: server.get("/metrics").status == 200)
        totals = []
        while not os.path.exists("done"):
            totals.append(server.metrics()["heapprof_allocated_objects_total"])
            totals.append(server.profile().total("alloc_objects"))
        assert totals == sorted(totals) and len(set(totals)) > 2
        process.communicate(timeout=60)


def test_memory_does_not_follow_the_number_of_children():
    def peak_kibibytes(children):
        with running("--http", 0, "--keep", 0, *daemon("start_children", children, 0)) as process:
            server = Server(process)
            process.stdout.readline()
            wait_until(lambda: server.profile().counts("in_child")[0] == children)
            return int(status_of(process.pid)["VmHWM"].split()[0])

    assert peak_kibibytes(1000) < peak_kibibytes(100) + 4096


@pytest.mark.long
def test_children_that_end_faster_than_they_are_written_do_not_pile_up():
    most_held = 0
    with running("--rate", 1, "--keep", 0, *daemon("start_large_children", 150)) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                held = [os.stat(path).st_blocks * 512
                        for path in Path(f"/proc/{process.pid}/fd").iterdir()
                        if "memfd" in os.readlink(path)]
                most_held = max(most_held, sum(held))
            time.sleep(0.05)
        assert "hand" not in process.stderr.read()
    assert 0 < most_held < 170 << 20


def test_a_sandbox_that_hides_the_run_writes_its_own_profile_and_says_so(short_directory):
    hide = after('mount -t tmpfs none "$TMPDIR"')
    result = heapprof("run", *in_namespaces("--mount", "--net"), *hide, program("dumps.c"),
                      "end_by", "exit", status=7, env={"TMPDIR": short_directory})
    assert "dumps cannot hand its ledger to heapprof run: it has a network" in result.stderr
    assert "dumps ran out of our sight" in result.stderr
    assert "held  dumps.c:" in result.stderr
    assert Profile("heap.pb.gz").total("inuse_space") == CERTAIN


def check_wrote_its_own(result, cause):
    assert f"dumps cannot hand its ledger to heapprof run: {cause}" in result.stderr
    assert Profile("heap.pb.gz").total("inuse_space") == CERTAIN


def test_a_filter_that_kills_for_a_socket_does_not_kill_the_program():
    result = heapprof("run", program("sandbox.c"), "kill_for_and_run", *numbers_of(["socket"]),
                      "--", "/bin/sh", "-c", '"$@" & wait $!', "sh", program("dumps.c"), "end_by",
                      "exit", status=7)
    check_wrote_its_own(result, "it has a seccomp filter")


def test_a_segment_in_another_namespace_is_not_taken_to_have_arrived():
    result = run_plain(*after("ulimit -f 1000"), COMMAND, "run", *in_namespaces("--ipc"),
                       program("dumps.c"), "end_by", "exit", status=7)
    check_wrote_its_own(result, "the run cannot attach")


def test_segments_do_not_fill_a_limited_address_space():
    run_plain(*after("ulimit -f 1000 -v 6000000"), COMMAND, "run", *daemon("start_children", 20, 1))
    assert [profile.total("inuse_space") for profile in profiles()] == [CERTAIN] * 20


def test_a_daemon_is_mentioned_however_soon_its_parent_ends():
    for _ in range(15):
        with running(*daemon("become_a_daemon")) as process:
            process.wait(timeout=60)
            os.killpg(process.pid, signal.SIGKILL)
            assert " still running." in process.stderr.read()


def test_a_child_that_cannot_hand_over_is_counted():
    result = heapprof("run", *daemon("give_up_and_fork", "descriptors"))
    assert "cannot hand its ledger to heapprof run: Too many open files" in result.stderr
    assert "1 process could not hand over a ledger" in result.stderr


def test_a_ledger_that_could_not_grow_is_reported():
    result = run_plain(*refusing("mremap", 200_000), COMMAND, "run", "--rate", 1,
                       *daemon("give_up_and_sprawl", ""), status=137)
    assert "part of the profile is missing" in result.stderr
    assert "2 of the profiles are incomplete" in result.stderr


def test_a_sandbox_without_memfd_loses_nothing():
    run_plain(*refusing("memfd_create"), COMMAND, "run", "--rate", 1,
              *daemon("give_up_and_sprawl", ""), status=137)
    check_sprawled(2)


def test_without_overcommit_shared_pages_are_taken_before_they_are_touched():
    Path("mode").write_text("2\n")
    strict = [*in_namespaces("--mount"), *after("mount --bind mode /proc/sys/vm/overcommit_memory")]
    run_plain(*strict, COMMAND, "run", "--rate", 1, *daemon("give_up_and_sprawl", ""),
              status=137)
    check_sprawled(2)
    result = run_plain(*strict, *refusing("madvise", MADV_POPULATE_WRITE, MADV_POPULATE_WRITE),
                       COMMAND, "run",
                       program("dumps.c"), "end_by", "exit", status=7)
    assert "cannot hand its ledger to heapprof run: Cannot allocate memory" in result.stderr
    assert Profile("heap.pb.gz").total("inuse_space") == CERTAIN


def test_what_an_exec_hides_is_named():
    static = program("heap_layout.c", "-static")
    script = f"import os; big = bytes({CERTAIN}); os.execv('{static}', ['app'])"
    words = heapprof("run", "--rate=16K", "/usr/bin/python3", "-c", script).stderr
    assert "heap_layout ran out of our sight: static" in words and numbered_dumps() == []
    assert re.search(r"python3 allocated 3\d\.\d MiB before an exec replaced it", words)


def test_a_failed_exec_hides_nothing():
    script = f"import os; big = bytes({CERTAIN})\ntry: os.execv('/missing', ['x'])\n" \
             "except OSError: os.kill(os.getpid(), 9)"
    assert "sight" not in heapprof("run", "/usr/bin/python3", "-c", script, status=137).stderr
    assert Profile("heap.pb.gz").total("inuse_space") > CERTAIN


def test_callers_that_are_not_of_the_run_change_nothing():
    os.mkdir("state")
    run_plain("env", f"LD_PRELOAD={BUILD}/libheapprof.so", "HEAPPROF_STATE_DIR=state",
              program("dumps.c"), "end_by", 9, status=-9)
    ledger = os.memfd_create("ledger")
    os.write(ledger, next(Path("state").iterdir()).read_bytes())
    shutil.rmtree("state")
    script = f'echo "$HEAPPROF_RUN"; read; {program("dumps.c")} end_by exit'
    with running("bash", "-c", script) as process:
        name = process.stdout.readline().strip().split(",")[-1]
        callers = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(100)]
        for caller in callers:
            caller.connect(f"\0{name}".ljust(108, "\0"))
        socket.send_fds(callers[-1], [struct.pack("QiI", 1, -1, 1)], [ledger])
        callers[-2].send(bytes(mmap.PAGESIZE))
        process.communicate("\n", timeout=60)
    sizes = [profile.total("inuse_space") for profile in profiles()]
    assert [size for size in sizes if size >= CERTAIN] == [CERTAIN]
    for caller in callers:
        caller.close()
    os.close(ledger)
