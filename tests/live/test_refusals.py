"""When a process cannot be read, or its profile is empty, the command gives the cause and a cure
that works."""

import contextlib
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from support.build import LIBRARY, program, system_library
from support.command import COMMAND, heapprof
from support.expected import CERTAIN
from support.hazard import in_namespaces, require_root
from support.process import run_plain, started
from support.profile import Profile
from support.running import children_of
from support.server import serving

NOBODY, DAEMON = 65534, 1
WITHOUT_PTRACE = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"]
VERBS = {"dump": ["-o", "/dev/null"], "serve": ["--http", "127.0.0.1:0"]}
verbs = pytest.mark.parametrize("verb", VERBS)


def as_user(user, *more, group=None):
    """The kernel marks a process that changes its user as not dumpable, until its next exec."""
    return ["setpriv", f"--reuid={user}", f"--regid={group or user}", "--clear-groups", *more,
            "env"]


@pytest.fixture
def public(monkeypatch):
    """The test runs in a directory that every user can reach, with copies of what it runs."""
    require_root()
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        monkeypatch.chdir(directory)
        for path in COMMAND, LIBRARY, program("guarded.c"):
            os.chmod(shutil.copy(path, "."), 0o755)
        yield Path(directory)


@contextlib.contextmanager
def waiting(*command, **options):
    with started(*command, at_exit=0, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process.pid


def guarded(prefix, scenario="ordinary", **options):
    return waiting(*prefix, "env", f"LD_PRELOAD={Path(LIBRARY.name).resolve()}", "./guarded",
                   scenario, preload=(), **options)


def refused(prefix, verb, pid):
    (line,) = run_plain(*prefix, "./heapprof", verb, pid, *VERBS[verb], status=2,
                        time_limit=20).stderr.splitlines()
    assert line.startswith(f"heapprof: process {pid}: ")
    return line


def can_read(prefix, source):
    with open("dumped", "wb") as file:
        run_plain(*prefix, "./heapprof", "dump", source, "-o", "-", popen={"stdout": file})
    return Profile("dumped").flat("inuse_space")["held"] == CERTAIN


def in_own_mounts(script):
    """The words that run a command after the script, which no other process is affected by."""
    in_namespaces("--mount")
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def under_yama(scope, pid):
    """Yama's setting is the whole machine's, so it is only acted out: the sysctl shows this scope,
    and opening the process's memory fails with EACCES while its map stays readable."""
    owner = os.stat(f"/proc/{pid}").st_uid
    return in_own_mounts(f"""
        mount -t tmpfs none /proc/sys/kernel; cd /proc/sys/kernel
        mkdir yama; echo {scope} > yama/ptrace_scope
        touch mem; chown {owner} mem; chmod 0 mem; mount --bind mem /proc/{pid}/mem
        cd {Path.cwd()}""")


@verbs
def test_another_users_process(verb, public):
    with guarded(as_user(DAEMON)) as pid:
        line = refused(as_user(NOBODY), verb, pid)
        assert "belongs to the user daemon" in line and "Run as root" in line
        assert can_read([], pid)
        assert "as that user" not in line or can_read(as_user(DAEMON), pid)


def test_the_same_user_in_another_group(public):
    with guarded(as_user(NOBODY, group=DAEMON)) as pid:
        assert f"in group {DAEMON} and heapprof in group {NOBODY}" in refused(
            as_user(NOBODY), "dump", pid)


@verbs
def test_a_process_that_is_not_dumpable(verb, public):
    os.mkdir("state")
    os.chown("state", NOBODY, NOBODY)
    with guarded(as_user(NOBODY), "not_dumpable", state_dir="state") as pid:
        line = refused(as_user(NOBODY), verb, pid)
        assert "it is not dumpable" in line and "give that directory" in line
        assert "as that user" not in refused(as_user(DAEMON), verb, pid)
        assert can_read([], pid)
        run_plain(*as_user(NOBODY), "./heapprof", "dump", "state", "-o", "state/dumped")
    assert Profile("state/dumped").flat("inuse_space")["held"] == CERTAIN


@pytest.mark.parametrize("command, cause", [
    ("chmod u+s", "it is setuid"), ("chmod g+s", "it is setgid"),
    ("setcap cap_net_bind_service=ep", "If they come from setcap")])
def test_a_privileged_program_is_not_sent_round_in_circles(command, cause, public):
    run_plain(*command.split(), "guarded", env={"PATH": os.environ["PATH"] + ":/usr/sbin"})
    with guarded(as_user(NOBODY)) as pid:
        line = refused(as_user(NOBODY), "dump", pid)
        assert cause in line and "ignores LD_PRELOAD" in line
        line = refused([], "dump", pid)
        assert "is not profiled" in line and "the loader ignores LD_PRELOAD" in line


def test_a_service_with_ambient_capabilities(public):
    rights = [f"--{kind}-caps=+net_bind_service" for kind in ["inh", "ambient"]]
    with guarded(as_user(NOBODY, *rights)) as pid:
        line = refused(as_user(NOBODY), "dump", pid)
        assert "capabilities that heapprof lacks" in line and "setcap" not in line
        assert can_read([], pid)


@verbs
@pytest.mark.parametrize("owner, scenario, cause", [
    (as_user(DAEMON), "ordinary", "belongs to the user daemon"),
    ([], "ordinary", "capabilities that heapprof lacks"),
    (WITHOUT_PTRACE, "not_dumpable", "not dumpable")])
def test_root_in_a_container_is_not_told_to_be_root(verb, owner, scenario, cause, public):
    with guarded(owner, scenario) as pid:
        line = refused(WITHOUT_PTRACE, verb, pid)
        assert cause in line and "--cap-add SYS_PTRACE" in line and "as root" not in line


def test_the_right_to_trace_does_not_open_another_users_files(public):
    def holding(names):
        return as_user(NOBODY, f"--inh-caps={names}", f"--ambient-caps={names}")

    with guarded(as_user(DAEMON)) as pid:
        assert "CAP_DAC_READ_SEARCH as well" in refused(holding("+sys_ptrace"), "dump", pid)
        assert can_read(holding("+sys_ptrace,+dac_read_search"), pid)


def test_root_of_a_user_namespace(public):
    with guarded([]) as pid:
        assert "outside the user namespace" in refused(in_namespaces(), "dump", pid)


@verbs
@pytest.mark.parametrize("level", [1, 2])
def test_a_hidden_process_is_not_called_missing(verb, level, public):
    hiding = in_own_mounts(f"mount -t proc -o hidepid={level} proc /proc")
    with guarded(as_user(DAEMON)) as pid:
        assert "mounted with hidepid" in refused([*hiding, *as_user(NOBODY)], verb, pid)
        assert can_read(hiding, pid)
    assert "no such process" in refused([*hiding, *as_user(NOBODY)], verb, pid)


@verbs
@pytest.mark.parametrize("scope, words", [
    (0, "a security module"), (1, "only its ancestors .* is 1.* set that sysctl to 0"),
    (2, "only administrators .* is 2.* Run as root"), (3, "nobody .* is 3.* binds root too")])
def test_yama(verb, scope, words, public):
    with guarded(as_user(NOBODY)) as pid:
        assert re.search(words, refused([*under_yama(scope, pid), *as_user(NOBODY)], verb, pid))


def warning_of_serve(*words):
    with started(*words, *VERBS["serve"], preload=()) as server:
        assert "serving http" in server.stderr.readline()
        server.terminate()
        return server.stderr.read()


def test_serve_says_which_workers_it_cannot_read(public):
    os.mkdir("state")
    os.chown("state", NOBODY, NOBODY)
    with guarded(as_user(NOBODY), "with_a_guarded_worker", state_dir="state") as pid:
        line = warning_of_serve(*as_user(NOBODY), "./heapprof", "serve", pid)
    assert "leave out 1 of the processes" in line and "not dumpable" in line


def check_explained(pid, words):
    assert words in heapprof("dump", pid).stderr
    assert Profile("heap.pb.gz").rows == [] and words in Profile("heap.pb.gz").warnings[0]
    with serving(pid) as server:
        assert words in server.profile().warnings[0]
    assert words in warning_of_serve(COMMAND, "serve", pid)


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-Wl,--hash-style=sysv"]], ids=["pie", "old"])
def test_a_program_with_its_own_malloc(flags):
    with waiting(program("arena_malloc.c", *flags), "hold") as pid:
        check_explained(pid, "the program defines its own malloc")


def test_a_program_with_its_own_malloc_that_the_loader_was_given_and_that_is_deleted():
    path = shutil.copy(program("arena_malloc.c"), "./deleted")
    loader = re.search(r"interpreter: (.*)\]", run_plain("readelf", "-l", path).stdout)[1]
    with waiting(loader, path, "hold") as pid:
        os.remove(path)
        check_explained(pid, "the program defines its own malloc")


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_an_allocator_that_is_preloaded_first(allocator):
    with waiting(program("guarded.c"), "ordinary",
                 preload=[system_library(allocator), LIBRARY]) as pid:
        check_explained(pid, f"{allocator} comes before libheapprof.so")


def test_an_allocator_that_comes_second_is_not_blamed_for_an_empty_profile():
    with waiting(program("live.c"), "without_samples", rate=0,
                 preload=[LIBRARY, system_library("libjemalloc.so.2")]) as pid:
        assert "malloc" not in heapprof("dump", pid).stderr
    assert Profile("heap.pb.gz").rows == []


def test_a_program_under_run_is_read_by_its_user_where_tracing_is_forbidden(public):
    os.mkdir("out")
    os.chown("out", NOBODY, NOBODY)
    with waiting(*as_user(NOBODY), "./heapprof", "run", "--out", "out", "./guarded", "ordinary",
                 preload=()) as pid:
        assert can_read([*under_yama(1, children_of(pid)[-1]), *as_user(NOBODY)], pid)
