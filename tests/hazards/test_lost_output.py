"""No dump overwrites another, and one that fails says why."""

import os
import resource
import shlex
import signal
from pathlib import Path

import pytest
from support.build import program
from support.expected import CERTAIN
from support.hazard import compare, in_namespaces, require_root, unharmed, with_early_library
from support.process import numbered_dumps, run
from support.profile import Profile


def test_each_process_of_a_fork_tree_has_its_own_files(rate):
    unharmed(program("output.c"), "fork_tree", rate=rate)
    profiles = list(map(Profile, numbered_dumps()))
    assert len(profiles) == 7 + 8
    exits = [profile for profile in profiles if profile.facts["reason"] == "exit"]
    assert sum(profile.flat("inuse_objects")["held"] for profile in exits) == 7 + 8


def test_a_vfork_childs_exit_leaves_the_parent_alone(rate):
    profile = unharmed(program("output.c"), "vfork_and_spawn", rate=rate)
    assert profile.flat("inuse_objects")["held"] == 1
    assert profile.flat("inuse_objects")["after_children"] == 1
    assert len(numbered_dumps(profile.facts["pid"])) == 1


def test_a_program_that_executes_again_under_its_pid_overwrites_nothing(rate):
    unharmed(program("output.c"), "execute_again", 1, 2, rate=rate)
    facts = [Profile(path).facts for path in numbered_dumps()]
    assert [fact["reason"] for fact in facts] == ["api", "api", "api", "exit"]
    assert len({fact["started_ns"] for fact in facts}) == 3


def test_containers_with_equal_pids_share_a_directory(rate):
    container = shlex.join([*in_namespaces("--pid", "--fork"), str(program("dumps.c")),
                            "dump_often", "10"])
    unharmed("sh", "-c", f"{container} & {container} & {container} & wait", rate=rate, at_exit=0)
    assert len({path.read_bytes() for path in numbered_dumps(1)}) == 30


def test_a_dump_goes_where_the_program_started(rate):
    profile = unharmed(program("output.c"), "change_directory", rate=rate)
    assert profile.flat("inuse_objects")["held"] == 1
    assert os.listdir("elsewhere") == []


def test_after_setuid_the_path_that_failed_is_named(rate):
    require_root()
    _, (message,) = compare(program("output.c"), "change_user", rate=rate)
    assert f"cannot write {Path.cwd()}/heap.pb.gz: Permission denied" in message


def test_after_chroot_the_path_that_failed_is_named_and_the_jail_stays_empty(rate):
    _, (message,) = compare(*in_namespaces(), program("output.c"), "change_root", rate=rate)
    assert f"cannot write {Path.cwd()}/heap.pb.gz: No such file" in message and "root" in message
    assert os.listdir("jail") == []


def test_everything_works_without_proc(rate):
    script = f"mount -t tmpfs none /proc && exec {program('dumps.c')} end_by exit"
    profile = unharmed(*in_namespaces("--mount"), "sh", "-c", script, rate=rate, status=7)
    assert profile.stack("held")[:3] == ("held", "end_by", "main")
    assert profile.facts["resident_bytes"] == "0"


@pytest.mark.parametrize("trouble, mending, cause", [
    ("mount -t tmpfs -o size=4k none out && head -c 4096 /dev/zero > out/filler",
     "test $(ls -A out) = filler && umount out", "No space left on device"),
    ("mount -t tmpfs -o ro none out", "umount out", "Read-only file system")])
def test_a_disk_that_refuses_a_dump_is_survived_and_a_later_dump_works(trouble, mending, cause,
                                                                       rate):
    _, (message,) = compare(*in_namespaces("--mount"), program("output.c"), "dump_through_trouble",
                            f"mkdir out && {trouble}", mending, rate=rate, out="out/", at_exit=0)
    assert f"cannot write {Path.cwd()}/out/heap.pb.gz: {cause}" in message
    assert Profile("out/heap.pb.gz").losses == {"lost_dumps": 1}


@pytest.mark.parametrize("limit, value, cause", [(resource.RLIMIT_FSIZE, 100, "File too large"),
                                                 (resource.RLIMIT_FSIZE, 0, "File too large"),
                                                 (resource.RLIMIT_NOFILE, 3, "Too many open")])
def test_a_limit_that_refuses_a_dump_is_survived_and_leaves_no_part(limit, value, cause, rate):
    _, (message,) = compare(program("output.c"), "dump_under_limit", limit, value, rate=rate,
                            at_exit=0)
    assert cause in message
    assert Profile("heap.pb.gz").losses == {"lost_dumps": 1}
    assert len(os.listdir()) == len(["plain", "heap.pb.gz", "the numbered one"])


def test_logging_to_a_closed_pipe_raises_no_signal(rate):
    reader, writer = os.pipe()
    os.close(reader)
    profile = unharmed(program("dumps.c"), "dump_often", 3, popen={"stderr": writer}, rate=rate,
                       log="info")
    os.close(writer)
    assert profile.flat("inuse_objects")["held"] == 3


def test_logging_to_a_full_pipe_does_not_stall_the_host(rate):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    run(program("dumps.c"), "dump_often", 3, popen={"stderr": writer}, rate=rate, log="info",
        time_limit=20)
    os.close(reader)
    os.close(writer)
    assert len(numbered_dumps()) == 4


def test_underscore_exit_dumps(rate):
    profile = unharmed(program("dumps.c"), "end_by", "_exit", rate=rate, status=7)
    assert profile.flat("inuse_space")["held"] == CERTAIN


@pytest.mark.parametrize("way, number", [("abort", signal.SIGABRT), ("15", signal.SIGTERM),
                                         ("11", signal.SIGSEGV), ("9", signal.SIGKILL)])
def test_fatal_signals_stay_fatal(way, number, rate):
    _, messages = compare(program("dumps.c"), "end_by", way, rate=rate, status=-number)
    assert messages == numbered_dumps() == []


def test_what_a_static_destructor_frees_is_not_live_at_exit(rate):
    for _ in range(10):
        profile = unharmed(with_early_library(), "exit_under_a_busy_thread", rate=rate)
        assert profile.counts("freed_by_destructor") == (1, CERTAIN, 0, 0)
