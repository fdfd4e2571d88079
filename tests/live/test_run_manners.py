"""`heapprof run` stays out of the program's way, and no signal for the program ends it."""

import contextlib
import functools
import http.server
import os
import pty
import select
import shutil
import signal
import socket
import threading
import time
from pathlib import Path

import pytest
from support.build import program
from support.command import COMMAND, answer, heapprof
from support.expected import CERTAIN
from support.process import environment, numbered_dumps, run, run_plain, started, wait_until
from support.profile import Profile
from support.running import after, children_of, running, status_of

UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}
# The test program leaves these two alone.
UNHANDLED = {signal.SIGWINCH, signal.SIGCONT}


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_every_signal_reaches_the_program_once(send):
    with running(program("live.c"), "print_signals") as process:
        process.stdout.readline()
        for number in sorted(set(map(signal.Signals, range(1, 32))) - UNCATCHABLE - UNHANDLED):
            send(process.pid, number)
            assert process.stdout.readline().strip() in (number.name[3:], "POLL"), number
        time.sleep(0.2)
        assert process.communicate(timeout=60)[0] == "" and process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGABRT, signal.SIGXCPU, signal.SIGPWR, signal.SIGSEGV])
def test_a_signal_that_ends_the_program_leaves_a_profile(number):
    with running(program("dumps.c"), "idle", within=after("ulimit -c 0")) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(timeout=60) == 128 + number
    assert Profile("heap.pb.gz").facts["reason"] == "killed"


def test_a_queued_signal_keeps_its_value():
    script = "import ctypes, signal; signal.pthread_sigmask(signal.SIG_BLOCK, [40]); " \
             "print(flush=True); print(signal.sigwaitinfo([40]).si_status)"
    with running("/usr/bin/python3", "-c", script) as process:
        process.stdout.readline()
        run_plain("/bin/kill", "-q", 1234, "-s", 40, process.pid)
        assert process.communicate(timeout=60)[0] == "1234\n"


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_we_stop_and_go_on_with_the_program(send):
    # The kernel ignores SIGTSTP in a group that has no parent elsewhere in its session.
    with started("bash", "-c", 'set -m; "$@" <&0 & set +m; echo $!; sleep 100', "bash", COMMAND,
                 "run", "sh", "-c", "sleep 0.1; echo; exec cat", preload=()) as shell:
        ours = int(shell.stdout.readline())
        shell.stdout.readline()
        both = [ours, children_of(ours)[-1]]
        for number, state in [(signal.SIGTSTP, "T"), (signal.SIGCONT, "S")] * 2:
            send(ours, number)
            wait_until(lambda: [status_of(pid)["State"][0] for pid in both] == [state] * 2, 20)
        shell.stdin.close()
        wait_until(lambda: not os.path.exists(f"/proc/{both[1]}"))


def test_continuing_us_alone_after_the_group_was_stopped_continues_the_program():
    with running(program("dumps.c"), "idle") as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGSTOP)
        everyone = [process.pid, *children_of(process.pid)]
        wait_until(lambda: all(status_of(pid)["State"][0] == "T" for pid in everyone))
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=20) == 128 + signal.SIGTERM


def test_a_program_that_stops_itself_gives_the_terminal_back_to_the_shell():
    pid, terminal = pty.fork()
    if pid == 0:
        script = f"{COMMAND} run sh -c 'kill -TSTP $$; exit 5'; echo stopped $?; fg; echo ended $?"
        os.execve("/bin/bash", ["bash", "-mc", script], environment(preload=()))
    shown = b""
    with contextlib.suppress(OSError):
        while select.select([terminal], [], [], 20)[0]:
            shown += os.read(terminal, 4096)
    os.close(terminal)
    os.waitpid(pid, 0)
    assert b"stopped 148" in shown and b"ended 5" in shown


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_http_works_with_a_closed_stream_and_the_program_finds_it_closed(closing):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    script = "import os, urllib.request\n" \
             "closed = [n for n in range(3) if not os.path.exists(f'/proc/self/fd/{n}')]\n" \
             f"urllib.request.urlopen('http://127.0.0.1:{port}/metrics', timeout=20)\n" \
             "exit(10 + len(closed))"
    run_plain("sh", "-c", f'exec "$@" {closing}', "sh", COMMAND, "run", "--http", port,
              "/usr/bin/python3", "-c", script, status=10 + len(closing.split()),
              env={"no_proxy": "127.0.0.1"})
    assert Profile("heap.pb.gz").facts["command"] == "python3"


def test_a_stderr_that_nobody_reads_does_not_change_the_status():
    reading, writing = os.pipe()
    os.close(reading)
    heapprof("run", "--http", 0, program("dumps.c"), "end_by", "exit", status=7,
             popen={"stderr": writing})
    os.close(writing)
    assert Profile("heap.pb.gz").total("inuse_space") == CERTAIN


def test_a_pipe_that_the_program_inherits_ends_when_it_closes_it():
    reading, writing = os.pipe()
    with running("bash", "-c", f"echo hello >&{writing}; exec {writing}>&-; sleep 20; exit 1",
                 popen={"pass_fds": [writing]}) as process, open(reading) as pipe:
        os.close(writing)
        assert pipe.read() == "hello\n" and not os.path.exists("heap.pb.gz")
        assert len(children_of(process.pid)) == 2


def test_the_program_gets_the_descriptors_limits_and_signal_mask_that_we_got():
    command = ["sh", "-c", "ls /proc/self/fd; ulimit -Sn; umask; grep Sig[BI] /proc/self/status"]
    within = after("ulimit -Sn 100")
    expected = run_plain(*within, *command).stdout
    assert run_plain(*within, COMMAND, "run", *command).stdout == expected


def test_nothing_is_drawn_on_the_programs_terminal_while_it_runs():
    pid, terminal = pty.fork()
    if pid == 0:
        script = f"{program('dumps.c')} hold 50; sleep 0.6; {program('live.c')} deaf < /dev/null;" \
                 "sleep 0.6; echo end"
        os.execve(COMMAND, ["heapprof", "run", "sh", "-c", script],
                  environment(preload=(), env={"TERM": "xterm"}))
    shown = b""
    with contextlib.suppress(OSError):
        while b"end" not in shown:
            shown += os.read(terminal, 4096)
    os.waitpid(pid, 0)
    os.close(terminal)
    assert shown.startswith(b"ready\r\nend")


@pytest.fixture
def stripped_program():
    """Returns the build id of `app`, whose debug file is where a server could serve it."""
    shutil.copy(program("dumps.c"), "app")
    build_id = run_plain("readelf", "-n", "app").stdout.split("Build ID: ")[1].split()[0]
    os.makedirs(f"served/buildid/{build_id}")
    shutil.copy("app", f"served/buildid/{build_id}/debuginfo")
    run_plain("strip", "--strip-debug", "app")


def asking(port):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache")}


@pytest.fixture
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield asking(server.getsockname()[1])


@pytest.mark.parametrize("interrupts", [True, False])
def test_a_silent_debuginfod_holds_up_neither_the_profile_nor_us(stripped_program, silent_server,
                                                                 interrupts):
    with running("./app", "end_by", "exit", env=silent_server) as process:
        wait_until(lambda: os.path.exists("heap.pb.gz"), 30)
        if interrupts:
            process.send_signal(signal.SIGINT)
        words = process.communicate(timeout=30)[1]
    assert process.returncode == 7 and "not waiting longer for debuginfod" in words
    assert Profile("heap.pb.gz").flat("inuse_space")["held"] == CERTAIN


@pytest.mark.long
def test_a_silent_debuginfod_is_given_up_by_the_other_verbs(stripped_program, silent_server):
    run("./app", "hold", 50)
    result = heapprof("top", env=silent_server, time_limit=60)
    assert result.stderr.count("debuginfod has sent nothing") == 1 and "held" in result.stdout


def test_lines_from_debuginfod_are_added_afterwards(stripped_program):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        result = heapprof("run", "./app", "hold", 50, env=asking(server.server_port))
        server.shutdown()
    assert "held  dumps.c:" in result.stderr
    for path in "heap.pb.gz", *numbered_dumps():
        site = answer("top", "--by=line", "--no-symbolize", path)["sites"][0]
        assert Path(site["file"]).name == "dumps.c"
