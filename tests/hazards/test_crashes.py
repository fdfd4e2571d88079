"""Hosts that have crashed under other profilers."""

import re
import shutil
from pathlib import Path

import pytest
from support.build import LIBRARY, program, shared_library, system_library
from support.expected import CERTAIN, check_counts, check_estimate
from support.hazard import compare, plugin, unharmed
from support.machine import is_for_arm
from support.process import run, run_plain, without_randomisation
from support.profile import Profile


def test_fifty_libraries_with_thread_local_data_load_while_threads_run(rate):
    copies = [shutil.copy(plugin(), Path.cwd() / f"plugin{i}.so") for i in range(50)]
    profile = unharmed(program("loader.c"), "load_many", *copies, rate=rate)
    assert profile.flat("inuse_space")["in_plugin"] == 100 * CERTAIN
    assert len({row.frames[0].module for row in profile.rows_of("in_plugin")}) == 50


def test_a_plugin_keeps_its_stacks_while_those_around_it_are_unloaded():
    copies = [shutil.copy(plugin(), Path.cwd() / f"plugin{i}.so") for i in range(31)]
    made = int(run(program("loader.c"), "unload_around_a_busy_plugin", *copies, rate=1).stdout)
    assert Profile("heap.pb.gz").flat("alloc_objects")["in_plugin"] == made


@pytest.mark.emulated
def test_our_thread_local_data_is_small_and_needs_no_call():
    listing = run_plain("readelf", "-lW", "--dyn-syms", LIBRARY).stdout
    assert int(re.search(r"TLS +\w+ \w+ \w+ \w+ (\w+)", listing)[1], 16) <= 128
    assert "__tls_get_addr" not in listing


def test_fifty_thousand_threads_with_allocating_destructors_leave_nothing_behind(rate):
    profile = unharmed(program("signals.c"), "many_short_threads", rate=rate)
    check_estimate(profile, "in_key_destructor", {300 << 10: 50_000})
    assert profile.flat("inuse_space")["held"] == 0
    assert (profile.total("mapped_space"), profile.facts["lost_mappings"]) == (0, "0")


@pytest.mark.emulated
def test_a_cxx_plugin_in_a_c_host_unwinds_with_libgcc(rate):
    profile = unharmed(program("loader.c"), "call_cxx_plugin", shared_library("exceptions.cc"),
                       "throw_and_exit_thread", 0, rate=rate)
    assert profile.stdout.splitlines() == ["destroyed by throw", "caught",
                                           "destroyed by pthread_exit", "libgcc_s.so.1"]
    assert profile.flat("inuse_space")["thrower"] == CERTAIN


@pytest.mark.emulated
def test_generated_code_with_a_junk_frame_pointer_ends_the_stack(rate):
    profile = unharmed(program("stacks.c"), "generated_code_with_junk", rate=rate)
    assert profile.stack("leaf") == ("leaf", "[generated code]", "[incomplete]")
    assert profile.flat("inuse_objects")["leaf"] == 12


@pytest.mark.emulated
def test_generated_code_with_a_frame_pointer_is_followed(rate):
    # On Arm the callers need theirs too, since one does not tell the stack pointer.
    flags = ["-fno-omit-frame-pointer"] * is_for_arm(LIBRARY)
    profile = unharmed(program("stacks.c", *flags), "generated_code_with_frame_pointer", rate=rate)
    assert profile.stack("leaf")[:4] == ("leaf", "[generated code]",
                                         "generated_code_with_frame_pointer", "main")


@pytest.mark.emulated
def test_wrong_unwind_data_ends_the_stack(rate):
    profile = unharmed(program("stacks.c"), "wrong_unwind_data", rate=rate)
    assert profile.flat("inuse_objects")["leaf"] == 9 * 12
    assert len({stack[1] for stack in profile.stacks("leaf")}) == 9
    assert {stack[-1] for stack in profile.stacks("leaf")} == {"[incomplete]"}


@pytest.mark.emulated
def test_a_fibers_stack_ends_at_its_entry(rate):
    profile = unharmed(program("stacks.c"), "on_fibers", rate=rate)
    assert profile.stack("leaf") == ("leaf", "wide_frame", "fiber_entry")
    assert profile.flat("inuse_objects")["leaf"] == 3


@pytest.mark.emulated
def test_a_sample_and_a_dump_fit_in_the_documented_stack(rate):
    # Symbols are bound at load, so that the depth is ours and not that of the loader's resolver.
    profile = unharmed(program("stacks.c", "-Wl,-z,now"), "on_small_fiber", "fiber.pb.gz",
                       rate=rate, growth="1M")
    assert profile.stack("leaf") == ("leaf", "small_entry")
    print("stack used:", Path("depth").read_text())
    assert int(Path("depth").read_text()) <= 6144


@pytest.mark.emulated
def test_the_smallest_thread_can_sample_and_take_the_signal(rate):
    profile = unharmed(program("stacks.c"), "on_smallest_thread", rate=rate)
    assert (profile.facts["reason"], profile.flat("inuse_space")["leaf"]) == ("signal", CERTAIN)


def test_a_block_freed_behind_our_back_is_replaced_when_its_address_returns(rate):
    profile = unharmed(program("loader.c"), "free_behind_our_back", plugin(),
                       "plugin_free_unseen", rate=rate)
    assert profile.counts("freed_unseen") == (2, 2 * CERTAIN, 0, 0)
    assert profile.flat("inuse_objects")["at_same_address"] == 2
    assert profile.losses == {"lost_frees": 1} and "bypasses" in profile.warnings[0]


@pytest.mark.parametrize("flags", [[], ["-static-libstdc++", "-rdynamic"]])
def test_a_programs_own_operator_new_gets_the_other_forms(flags, plan):
    profile = unharmed(program("own_operators.cc", *flags), "use_other_forms", plan.size,
                       **plan.options())
    assert profile.stdout == f"0 {3 * plan.rounds}\n"
    check_counts(profile, "use_forms", plan.size + 16, made=3 * plan.rounds, live=0)


@pytest.mark.parametrize("flags", [[], ["-fno-semantic-interposition"]])
def test_a_plugin_in_a_c_host_keeps_its_own_operators(flags, plan):
    profile = unharmed(program("loader.c"), "call_cxx_plugin",
                       shared_library("own_operators.cc", *flags), "use_forms", plan.size,
                       **plan.options())
    assert profile.stdout == f"0 {3 * plan.rounds}\n"
    check_counts(profile, "use_forms", plan.size + 16, made=3 * plan.rounds, live=0)


@pytest.mark.emulated
def test_fiber_stacks_next_to_a_threads_own_are_not_taken_for_it(rate):
    profile = unharmed(program("stacks.c"), "fibers_adjoin_the_thread", rate=rate)
    assert ("leaf", "[generated code]", "[incomplete]") in profile.stacks("leaf")


def test_a_library_that_was_loaded_before_we_started_may_be_unloaded(rate):
    host = program("own_malloc.c", "-rdynamic", "-Wl,--no-as-needed",
                   str(shared_library("early.c")))
    run_options = {"env": {"FIRST": "dlopen", "PLUGIN": str(plugin())}, "rate": rate}
    profile = unharmed(host, "track_where_a_plugin_was", **run_options)
    assert profile.stack("tracker")[1] == "[generated code]"


def test_a_library_that_fakes_the_clock_and_allocates_is_left_out_of_sampling(rate):
    Path("time").write_text("2001-01-01 00:00:00")
    faking = {"FAKETIME_TIMESTAMP_FILE": str(Path.cwd() / "time"), "FAKETIME_NO_CACHE": "1"}
    library = system_library("faketime/libfaketimeMT.so.1")
    assert unharmed("date", "+%Y", behind=[library], env=faking, rate=rate).stdout == "2001\n"


def test_a_program_built_with_thread_sanitizer_runs_unprofiled(rate):
    _, messages = compare(*without_randomisation(), program("counts.c", "-fsanitize=thread"),
                          "known", rate=rate)
    assert "built with a sanitizer" in messages[-1]


def test_glibcs_malloc_checking_stays_on(rate):
    profile = unharmed(program("heap_layout.c"), env={"MALLOC_CHECK_": "3"}, rate=rate,
                       behind=[system_library("libc_malloc_debug.so.0")])
    assert profile.stdout.split()[1] == "1"
