"""What only Arm has, and profiles that cross between processors."""

import json
import subprocess

import pytest
from support.build import ARM_BUILD, BUILD, FLAGS, PROGRAMS, program
from support.expected import check_known
from support.process import profile_of, run, run_plain
from support.profile import Profile

pytestmark = pytest.mark.only_emulated


def test_the_emulator_has_the_pages_and_the_signatures_that_we_ask_for(machine):
    page, processor = machine
    assert run(program("arm.c"), "describe_machine").stdout.split() == [
        str(page), "signed" if "pauth" in processor else "unsigned"]


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer",
                                  "-mbranch-protection=pac-ret+leaf"])
def test_frames_of_any_size_are_walked(flag, rate):
    stack = profile_of(program("arm.c", flag), "large_frames", rate=rate).stack("leaf")
    assert stack[:6] + stack[-1:] == ("leaf", "frame_100000", "frame_5000", "frame_1200",
                                      "large_frames", "main", "_start")


def test_an_operand_is_not_taken_for_the_instruction_that_marks_a_signature(rate):
    stack = profile_of(program("arm.c"), "operands_of_45", rate=rate).stack("leaf")
    assert stack[:4] == ("leaf", "full_of_45", "operands_of_45", "main")


def test_the_command_runs_on_arm_and_recovers_a_state_file():
    run(program("counts.c"), "known", rate=1, state_dir="state", at_exit=0)
    run_plain(ARM_BUILD / "heapprof", "dump", "state")
    check_known(Profile("heap.pb.gz"))


def test_a_diff_between_processors_matches_the_sites():
    subprocess.run(["gcc", *FLAGS, "-o", "native", PROGRAMS / "counts.c"], check=True)
    run("./native", "known", preload=[BUILD / "libheapprof.so"], rate=1, out="x86.pb.gz")
    run(program("counts.c", "-DKEPT_SIZE=130"), "known", rate=1, out="arm.pb.gz")
    for sample_type, changes in [("alloc_objects", {}), ("alloc_space", {"kept": 30_000})]:
        sites = json.loads(run_plain(BUILD / "heapprof", "diff", "--json", "--sample-index",
                                     sample_type, "x86.pb.gz", "arm.pb.gz").stdout)["sites"]
        assert {site["function"]: site["delta"] for site in sites if site["delta"]} == changes
