"""A process that cannot be attached to is left as it was, and the message has the cause."""

import os
import re
import shutil
import signal
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.attaching import attach, attached, go_on, has_hooks, waiting
from support.build import ARM_BUILD, program, shared_library, system_library
from support.command import COMMAND, refusal
from support.hazard import in_namespaces, require_root
from support.process import run_plain, started, wait_until, without_randomisation
from support.running import after, status_of
from support.system_calls import numbers_of


def idle(*flags):
    return [program("attachable.c", *flags), "idle"]


def refused(process, **options):
    before = Path(f"/proc/{process.pid}/maps").read_text()
    result = attach(process.pid, "--for", "1ms", status=2, **options)
    (line,) = result.stderr.splitlines()
    assert result.stdout == "" and not list(Path().glob("*.pb.gz"))
    assert Path(f"/proc/{process.pid}/maps").read_text() == before
    return line


def refusal_of(*command, **options):
    with waiting(*command, **options) as process:
        return refused(process)


def test_a_static_program_and_one_for_musl():
    Path("static.c").write_text('#include <unistd.h>\nint main(void) { char byte; '
                                'return write(1, "ready\\n", 6) + read(0, &byte, 1) != 6; }')
    run_plain("gcc", "-static", "-o", "static", "static.c")
    assert "it is linked statically" in refusal_of("./static")
    run_plain("musl-gcc", "-o", "musl", "static.c")
    assert "it uses musl" in refusal_of("./musl")


def test_too_old_a_glibc():
    """This libc is today's, but for the symbol by which it tells its version."""
    libc = system_library("libc.so.6")
    sections = run_plain("readelf", "-SW", libc).stdout
    symbols = int(re.search(r"\.dynsym +DYNSYM +\w+ (\w+)", sections)[1], 16)
    contents = bytearray(libc.read_bytes())
    listing = run_plain("readelf", "--dyn-syms", "-W", libc).stdout
    for index in re.findall(r"(?m)^ *(\d+):.* ABS GLIBC_2\.(?:3[4-9]|[4-9]\d)$", listing):
        struct.pack_into("I", contents, symbols + 24 * int(index), 0)
    Path("libc.so.6").write_bytes(contents)
    assert re.search(r"its glibc is older than 2\.\d\d, .* heapprof run",
                     refusal_of(*idle(), env={"LD_LIBRARY_PATH": "."}))


def test_a_malloc_of_its_own_or_a_sanitizers():
    assert "a malloc linked into it" in refusal_of(program("own_malloc.c"), "allocate",
                                                   env={"PAUSE_AROUND": "1"})
    assert "built with a sanitizer" in refusal_of(*without_randomisation(),
                                                  *idle("-fsanitize=address"),
                                                  env={"ASAN_OPTIONS": "detect_leaks=0"})


def sandboxed(*calls):
    return [program("sandbox.c"), "kill_for_and_run", *numbers_of(calls), "--", *idle()]


def may_read_filters():
    status = status_of(os.getpid())
    return status["Seccomp"] == "0" and int(status["CapEff"], 16) >> 21 & 1


@pytest.mark.parametrize("call", ["memfd_create", "prctl"])
def test_a_seccomp_filter_that_might_kill(call):
    cause = f"might kill it for a call of {call}" if may_read_filters() else "takes CAP_SYS_ADMIN"
    assert cause in refusal_of(*sandboxed("reboot", call))


def test_a_harmless_seccomp_filter_is_no_obstacle_if_it_can_be_read():
    require_root()
    with waiting(*sandboxed("reboot", "ptrace", "socket", "clone")) as process:
        assert "takes CAP_SYS_ADMIN" in refused(process, within=[
            "setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"])
        with attached(process.pid, "--rate", 1):
            go_on(process)


def test_a_process_that_is_traced_or_stopped():
    with waiting(*idle()) as process:
        with started("strace", "-o", "trace", "-p", process.pid, preload=()):
            wait_until(lambda: status_of(process.pid)["TracerPid"] != "0")
            assert re.search(r"strace \(pid \d+\) is tracing it", refused(process))
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_of(process.pid)["State"].startswith("T"))
        assert "kill -CONT" in refused(process)
        process.send_signal(signal.SIGCONT)


def test_no_right_to_trace():
    require_root()
    with waiting(*idle()) as process:
        assert re.search("no permission.*CAP_SYS_PTRACE", refused(process, within=[
            "setpriv", "--bounding-set=-all", "--inh-caps=-all"]))


def test_a_process_without_proc():
    assert "it has no /proc" in refusal_of(*in_namespaces("--mount"),
                                           *after("mount -t tmpfs none /proc"), *idle())


def test_no_safe_moment():
    """Each takes the whole five seconds, so they are tried side by side."""
    target, shim = program("attachable.c"), shared_library("layered.c")
    cases = [([target, "stay_in_handler"], r"thread \d+ was in a signal handler"),
             ([target, "stay_in_frameless_handler"], r"thread \d+ was in"),
             ([target, "have_small_stacks"], r"thread \d+ was inside libc.so.6"),
             ([target, "stay_in_loader"], "its loader was locked"),
             ([*after("ulimit -s 256"), target, "fill_stack"], "no thread .* 48 KiB free"),
             (["env", f"LD_PRELOAD={shim}", target, "spin"],
              "no thread .* unknown allocator")]
    with ThreadPoolExecutor(len(cases)) as pool:
        for line, (_, cause) in zip(pool.map(lambda case: refusal_of(*case[0]), cases), cases):
            assert re.search(f"safely load a library. At the last try, {cause}", line)


def test_a_process_that_has_no_descriptor_left():
    assert "Too many open files" in refusal_of(*after("ulimit -n 20"), program("attachable.c"),
                                               "use_up_descriptors")


def test_a_breakpoint_on_a_function_of_the_allocators():
    with waiting(*idle()) as process:
        libc = re.search(r"(?m)^(\w+)-.* (\S*/libc\.so\.6)$",
                         Path(f"/proc/{process.pid}/maps").read_text())
        offset = re.search(r"(?m)^(\w+) . valloc@@", run_plain("nm", "-D", libc[2]).stdout)[1]
        with open(f"/proc/{process.pid}/mem", "r+b", 0) as memory:
            memory.seek(int(libc[1], 16) + int(offset, 16))
            memory.write(b"\xcc")
        assert re.search("valloc in its libc.so.6 .* a breakpoint", refused(process))
        assert not has_hooks(process.pid)


@pytest.mark.parametrize("flag, cause", [("-DLOOPING", "loops back into its first instructions"),
                                         ("-DCROWDED", "is too short")])
def test_a_function_that_has_no_room_for_a_hook(flag, cause):
    assert re.search(f"valloc in its odd_prologues.so .* {cause}",
                     refusal_of(*idle(), preload=[shared_library("odd_prologues.c", flag)]))


def test_bad_options_are_refused_before_the_pause():
    with waiting(*idle()) as process:
        for words, cause in [(["--for", "soon"], "--for takes"), (["--for", "0s"], "--for takes"),
                             (["--rate", "0"], "--rate takes"),
                             (["-o", "no/such/file"], "cannot write"),
                             (["-o", "-"], "needs a file"), (["--http", "nowhere:x"], "nowhere")]:
            assert cause in refusal("attach", process.pid, *words)
        shutil.copy(COMMAND, "alone")
        assert "cannot find libheapprof-attach.so" in run_plain("./alone", "attach", process.pid,
                                                                status=2).stderr
        assert not re.search("libheapprof|memfd", Path(f"/proc/{process.pid}/maps").read_text())
    assert "no such process" in refusal("attach", process.pid)
    assert "takes a process id" in refusal("attach", "nginx")


@pytest.mark.only_emulated
def test_on_arm_it_is_refused(monkeypatch):
    # With larger pages, qemu 7 leaves the end of the loader's last page unmapped. The loader puts
    # thread-local data there, such as the command's error message.
    monkeypatch.setenv("QEMU_PAGESIZE", "4096")
    with started("sleep", 60, preload=()) as process:
        result = run_plain(ARM_BUILD / "heapprof", "attach", process.pid, status=2)
    assert "attaching works only on x86-64" in result.stderr
