"""Nothing that a program can observe may change."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support.build import ROOT, program, shared_library
from support.expected import CERTAIN
from support.hazard import compare, plugin, unharmed
from support.process import environment, run, run_plain
from support.profile import Profile
from support.system_calls import numbers_of


def behaviour():
    return program("behaviour.c", "-lm")


def documented_calls(occasion):
    page = (ROOT / "docs" / "safety.md").read_text()
    return re.findall(r"`(\w+)`", re.search(rf"^\| {occasion} \|(.*)", page, re.MULTILINE)[1])


def test_we_hold_no_descriptor(rate):
    assert unharmed(behaviour(), "list_descriptors", rate=rate).stdout == "0 1 2 \n" * 2


@pytest.mark.parametrize("closed", ["all later", (0,), (1,), (2,), (0, 1, 2)], ids=str)
def test_nothing_of_ours_lands_in_a_reused_descriptor(closed, rate):
    later = closed == "all later"
    close = {"preexec_fn": lambda: None if later else [os.close(number) for number in closed]}
    compare(behaviour(), "reuse_descriptors", int(later), popen=close, rate=rate, log="info")
    assert Path("own").read_text() == Path("plain/own").read_text()
    assert Profile("heap.pb.gz").flat("inuse_objects")["held"] == 5


def test_errno_is_only_ever_the_allocators(rate):
    compare(behaviour(), "watch_errno", rate=rate, growth="1M")
    assert Profile("heap.pb.gz").facts["reason"] == "signal"


def test_floating_point_flags_and_traps_are_left_alone(rate):
    assert unharmed(behaviour(), "watch_floating_point", rate=rate).total("alloc_space") > 0


@pytest.mark.parametrize("stand_ins", [[], ["old_dlsym.c"]], ids=["native", "old-dlsym"])
def test_every_block_is_where_and_as_large_as_it_would_be(stand_ins, rate):
    profile = unharmed(program("heap_layout.c"), rate=rate, growth="1M",
                       behind=list(map(shared_library, stand_ins)))
    assert len(profile.stdout.splitlines()) == 2001


def test_dlopen_still_knows_who_called_it(rate):
    os.mkdir("lib")
    opener = shutil.copy(plugin("in_plugin", "-Wl,-rpath,$ORIGIN"), Path.cwd() / "lib")
    for name in ["sibling.so", "by_runpath.so"]:
        shutil.copy(plugin(), f"lib/{name}")
    assert unharmed(program("loader.c"), "open_sibling", opener, rate=rate).losses == {}


def test_the_environment_is_unchanged(rate):
    printed = run(behaviour(), "print_environment", rate=rate).stdout
    assert printed == "".join(f"{name}={value}\n" for name, value in environment(rate=rate).items())


def test_bash_gets_its_settings_despite_its_own_getenv(rate):
    unharmed("bash", "-c", "x=$(seq 100000); echo ${#x}", rate=rate)
    run("bash", "-c", "x=1", rate=rate, out="bash.pb.gz")
    assert Profile("bash.pb.gz").period == rate


def test_we_catch_no_signal_but_the_one_for_dumps():
    assert run(behaviour(), "print_caught_signals").stdout == "12\n"


def test_sampling_makes_only_the_documented_system_calls(rate):
    hosts = ["mprotect", "brk", "exit"]
    profile = unharmed(program("sandbox.c"), "sample_with_only",
                       *numbers_of(documented_calls("A sample") + hosts), rate=rate)
    assert profile.flat("inuse_space")["held"] == CERTAIN
    assert profile.lacks("[incomplete]")


def test_samples_note_the_resident_set_only_when_asked_and_with_three_calls():
    calls = documented_calls("A sample") + ["mprotect", "brk", "exit"]
    later = program("sandbox.c"), "sample_later_with_only"
    assert "resident_history" not in unharmed(*later, *numbers_of(calls)).facts
    allowed = numbers_of(calls + ["openat", "pread64", "close"])
    assert "resident_history" in unharmed(*later, *allowed, watch_resident=1).facts


def test_a_dump_makes_only_the_documented_system_calls(rate):
    hosts = ["brk", "exit_group", "getrandom"]
    calls = documented_calls("A sample") + documented_calls("A dump") + hosts
    profile = unharmed(program("sandbox.c"), "dump_with_only", *numbers_of(calls), rate=rate,
                       keep=1)
    assert profile.flat("inuse_space")["held"] == CERTAIN


def test_a_refusal_of_any_of_our_system_calls_is_survived(rate):
    for call in {*documented_calls("A sample"), *documented_calls("A dump")} - {"write"}:
        result, _ = compare(program("sandbox.c"), "refuse", *numbers_of([call]), rate=rate)
        assert result.stdout == "survived\n", call


def test_start_up_makes_no_call_that_systemds_usual_filter_forbids(rate):
    calls = numbers_of(["mincore", "pipe2", "pipe", "msync", "process_vm_readv", "ptrace"])
    profile = unharmed(program("sandbox.c"), "kill_for_and_run", *calls, "--", program("dumps.c"),
                       "hold", 50, rate=rate)
    assert profile.stack("held")[-1] == "_start"


def test_the_profiler_needs_little_address_space(rate):
    limited = ["sh", "-c", 'ulimit -v 16000; exec "$@"', "sh", program("counts.c"), "known"]
    assert unharmed(*limited, rate=rate).losses == {}
    run_plain(*limited[:4], program("counts.c"), "five_gibibytes", status=99)


def test_running_out_of_address_space_is_survived_and_reported(rate):
    _, messages = compare(behaviour(), "run_out_of_address_space", rate=rate)
    assert len(messages) == 1 and "Cannot allocate memory" in messages[0]
    profile = Profile("heap.pb.gz")
    assert profile.flat("inuse_space")["held"] == CERTAIN
    assert profile.losses["lost_dumps"] == 1
    assert (profile.losses.get("lost_samples", 0) + profile.total("alloc_space") // CERTAIN
            == 4096 + 1)
    assert len(profile.warnings) > 1
