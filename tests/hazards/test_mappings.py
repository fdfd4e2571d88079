"""The wrappers for mappings and threads change nothing that a program can see, and stay right."""

import mmap
from pathlib import Path

import pytest
from support.build import LIBRARY, program, shared_library, system_library
from support.command import heapprof
from support.hazard import unharmed
from support.process import run
from support.profile import Profile
from support.space import UNIT, mapped


@pytest.mark.parametrize("allocator", [None, "libjemalloc.so.2"])
def test_results_and_errno_are_as_without_us_also_before_start_up(allocator, rate):
    command = program("mapping_calls.c", shared_library("mapping_calls.c", "-DLIBRARY"))
    behind = [system_library(allocator)] if allocator else []
    plain = run(command, preload=behind).stdout
    assert plain.endswith("passed on: 1\n")
    assert run(command, preload=[LIBRARY, *behind], rate=rate).stdout == plain


def test_what_was_mapped_before_start_up_counts_as_lost():
    run(program("mapping_calls.c", shared_library("mapping_calls.c", "-DLIBRARY")))
    profile = Profile("heap.pb.gz")
    assert int(profile.facts["lost_mappings"]) > 0 and "mapped_space" in profile.warnings[0]


def test_an_address_that_another_thread_has_just_unmapped_stays_with_its_new_owner():
    assert mapped(unharmed(program("mappings.c"), "racing")) == {"kept": 8 * 500 * UNIT}


def test_a_signal_handler_may_map_inside_any_call(rate):
    result = run(program("mappings.c"), "handlers_map", rate=rate)
    assert mapped(Profile("heap.pb.gz")) == {"in_handler": int(result.stdout) * UNIT}


@pytest.mark.parametrize("options", [{}, {"state_dir": "state"}], ids=["private", "filed"])
def test_a_signal_handler_may_fork_inside_any_call(options):
    assert mapped(unharmed(program("mappings.c"), "handlers_fork", **options)) == {"kept": UNIT}


def test_a_child_that_is_forked_while_threads_map_records_only_its_own():
    assert mapped(unharmed(program("mappings.c"), "forking")) == {"kept": 4 * UNIT}
    assert mapped(Profile("child.pb.gz")) == {"in_child": UNIT}


@pytest.mark.parametrize("scenario", ["small_stack", "cancellation_and_errno"])
def test_the_calls_fit_the_smallest_stack_and_are_no_cancellation_points(scenario, rate):
    assert mapped(unharmed(program("mappings.c"), scenario, rate=rate)) == {"kept": UNIT}


@pytest.mark.emulated
@pytest.mark.parametrize("options", [{}, {"state_dir": "state"}], ids=["private", "filed"])
def test_a_mapping_takes_little_of_a_signal_stack(options):
    # Symbols are bound at load, so that the depth is ours and not that of the loader's resolver.
    profile = unharmed(program("mappings.c", "-Wl,-z,now"), "on_signal_stack", **options)
    assert mapped(profile) == {"kept": UNIT} and "main" in profile.stack("kept")
    assert int(Path("depth").read_text()) - int(Path("plain/depth").read_text()) <= 2048


@pytest.mark.parametrize("home", ["private", "state file", "run"])
def test_our_memory_stays_out_of_a_hole_that_the_program_relies_on(home):
    command = program("mappings.c"), "hole"
    if home == "run":
        heapprof("run", "--", *command)
    else:
        run(*command, **{"state_dir": "state"} if home == "state file" else {})
    assert mapped(Profile("heap.pb.gz")) == {"kept": 6000 * UNIT}


def test_a_full_ledger_counts_its_losses_and_shows_no_false_leak():
    profile = unharmed(program("mappings.c"), "many_pieces", max_memory="128K")
    assert int(profile.facts["lost_mappings"]) > 0 and profile.total("mapped_space") == 0
    assert profile.losses == {} and profile.total("alloc_space") == 0


@pytest.mark.parametrize("allocator",
                         ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so"])
def test_an_allocator_s_own_mappings_are_not_the_program_s(allocator, rate):
    profile = unharmed(program("mappings.c"), "beside_the_heap", rate=rate,
                       behind=[system_library(allocator)], env={"TCMALLOC_SKIP_SBRK": "true"})
    assert mapped(profile) == {"kept": 100 << 20}


def test_beside_an_allocator_that_is_linked_in_the_program_s_calls_count_as_lost():
    run(program("mappings.c", str(system_library("libjemalloc_pic.a")), "-lm"), "beside_the_heap")
    profile = Profile("heap.pb.gz")
    assert "mapped_space" not in profile.units and int(profile.facts["lost_mappings"]) >= 2


def test_a_thread_s_id_keys_errno_and_stack_trace_are_as_without_us(rate):
    profile = unharmed(program("thread_ends.c"), "unchanged", rate=rate)
    (row,) = [row for row in profile.rows_of("allocates") if row.values["inuse_space"]]
    assert [frame.module for frame in row.frames] == ["thread_ends", "libc.so.6", "libc.so.6"]
    assert mapped(profile) == {}


def test_an_id_that_another_thread_has_just_released_stays_with_its_new_owner():
    assert mapped(unharmed(program("thread_ends.c"), "racing")) == {"never_joined": 60 * 4 * UNIT}


def test_a_library_s_own_thrd_create_may_have_other_results():
    library = shared_library("own_iso_threads.c", "-DLIBRARY")
    profile = unharmed(program("own_iso_threads.c", str(library)))
    assert list(mapped(profile)) == ["thrd_create"]


@pytest.mark.parametrize("protection", [mmap.PROT_READ | mmap.PROT_WRITE, 0])
def test_a_mapping_may_replace_the_code_and_unwind_tables_of_its_callers(protection):
    library = shared_library("moved_text.c", "-DLIBRARY", "-Wl,-z,now")
    command = program("moved_text.c", str(library), "-Wl,-z,noseparate-code,-z,now")
    profile = unharmed(command, str(protection))
    assert profile.stack("move_text")[:3] == ("move_text", "set_up", "main")
    assert profile.stack("held")[:3] == ("held", "set_up", "main")
