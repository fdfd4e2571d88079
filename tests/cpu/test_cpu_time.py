"""`heapprof cpu` against the program's own clocks."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from support.attaching import go_on, read_until_ready
from support.build import shared_library
from support.command import answer
from support.hazard import in_namespaces
from support.pprof import top
from support.process import run_plain, started, wait_until
from support.profile import Profile
from support.timing import (figures, filtered, on_one_cpu, sampling, share_of_whole_stacks,
                            states_of, stolen_time, ways)

SITES = ["heavy", "light", "churn", "in_child"]


def check_intervals(truth, names, *arguments):
    """A 95% interval misses now and then, so each is taken at twice its width."""
    sites = {site["function"]: site for site in answer("top", *arguments, "cpu.pb.gz")["sites"]}
    for name in names:
        value, (low, high) = sites[name]["cum"], sites[name]["cum_interval"]
        assert low < value < high < 3 * value
        assert 2 * low - value < truth[name] < 2 * high - value, (name, truth)


@ways()
def test_shares_are_within_their_intervals_and_the_total_is_that_of_getrusage(way):
    profile = way.record("--", way.program(), "shares", 1200)
    check_intervals(profile.truth, SITES)
    assert profile.total("cpu") == pytest.approx(profile.truth["usage"], rel=0.03)
    assert profile.units == {"samples": "count", "cpu": "nanoseconds"}
    assert profile.period == 10**9 // 99 and profile.default_type == "cpu"
    assert max(profile.rows_of("heavy"), key=lambda row: row.values["cpu"]).thread == "turns"
    assert profile.stack("heavy") == ("heavy", "take_turns", *profile.stack("heavy")[-2:])
    assert profile.stack("in_child")[:3] == ("in_child", "shares", "main")
    assert top("cpu.pb.gz", unit="ns")["heavy"] == profile.flat("cpu")["heavy"]
    assert re.search(r"malloc and free: .*\n.* caller\n.* churn  spending.c", profile.summary)
    assert ("sampled by stopping running threads" in profile.summary) == way.is_refused
    assert ("a seccomp filter refuses perf events" in profile.summary) == way.is_refused


@ways("unprivileged", "refused")
def test_a_running_process_is_sampled_with_the_threads_and_children_that_it_starts(way):
    with started(*way.user, way.program(), "shares", 1000, preload=(),
                 env={"PAUSE_AROUND": "1"}) as process:
        read_until_ready(process)
        with sampling(way, process.pid) as summary:
            truth = figures(go_on(process))
        assert process.communicate() == ("", "") and process.returncode == 0
    check_intervals(truth, SITES)
    assert summary["total"] == pytest.approx(truth["usage"], rel=0.03)
    assert (summary["processes"], summary["threads"]) == (2, 3)
    (caller,) = [each for each in summary["allocator"]["callers"] if each["function"] == "churn"]
    assert 0.5 < caller["value"] / truth["churn"] < 1.6


@ways("as we are", "unprivileged")
def test_time_in_the_kernel_is_sampled_if_allowed_and_else_one_measured_figure(way):
    profile = way.record("--", way.program(), "in_kernel")
    assert profile.total("cpu") == pytest.approx(profile.truth["usage"], rel=0.03)
    assert profile.flat("cpu")["[kernel]"] == pytest.approx(profile.truth["kernel"], rel=0.2)
    if way.samples_kernel:
        assert profile.cum("cpu")["read_zeros"] == pytest.approx(4e8, rel=0.2)
    else:
        assert profile.stack("[kernel]") == ("[kernel]",)
    assert ("Time in the kernel is measured" in profile.summary) != way.samples_kernel


def test_threads_shorter_than_a_period_are_sampled_faster(way):
    profile = way.record("--", way.program(), "short_threads", 200, 4)
    assert profile.total("cpu") == pytest.approx(profile.truth["usage"], rel=0.03)
    assert 0.75 < profile.cum("cpu")["briefly"] / profile.truth["briefly"] < 1.05
    assert "Many threads were short" in profile.summary and "by 201 threads" in profile.summary


def test_short_threads_of_a_running_process_are_too(way):
    with started(*way.user, way.program(), "short_threads", 10**6, 4, preload=()) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 1)
        profile = way.record(process.pid, "--for", "1.5s")
    assert 0.6 < profile.cum("cpu")["briefly"] / profile.total("cpu")


def test_at_a_fixed_rate_their_time_is_said_to_be_unsampled(way):
    profile = way.record("--hz", 99, "--", way.program(), "short_threads", 100, 4)
    assert profile.flat("cpu")["[unsampled]"] > 0.6 * profile.truth["briefly"]
    assert "short threads need a higher rate" in profile.summary


@ways("unprivileged", "refused")
def test_libraries_that_take_each_others_place_keep_their_names(way):
    paths = [shutil.copy(shared_library("spinning_plugin.c", f"-DNAME=in_{name}"), f"./{name}.so")
             for name in ["one", "two"]]
    profile = way.record("--", way.program(), "plugins", *paths)
    for name in "in_one", "in_two":
        assert profile.flat("cpu")[name] == pytest.approx(2e8, rel=0.6)
        assert profile.stack(name)[:4] == (name, "plugin_spin", "plugins", "main")


@ways("unprivileged", "refused")
def test_an_exec_from_another_thread_is_followed(way):
    other = shutil.move(way.program("-no-pie"), "other")
    profile = way.record("--", way.program("-no-pie", "-O1"), "then_exec", other, "shares", 400)
    check_intervals(profile.truth, ["briefly", "heavy"])
    assert {row.frames[0].module for row in profile.rows_of("briefly")} == {"spending"}
    assert {row.frames[0].module for row in profile.rows_of("heavy")} == {"other"}


@ways("unprivileged", "refused")
def test_a_process_outlives_its_known_threads_and_their_time_goes_to_no_other(way):
    profile = way.record("--hz", 499, "--", way.program(), "relay")
    assert profile.cum("cpu")["heavy"] == pytest.approx(profile.truth["heavy"], rel=0.4)


@ways("refused")
def test_the_time_of_processes_that_no_look_finds_is_not_given_to_others(way):
    script = f"{way.program()} shares 300; for i in $(seq 1000); do /bin/true; done"
    profile = way.record("--hz", 20, "--", "sh", "-c", script)
    assert profile.cum("cpu")["take_turns"] < 5e8
    missed = way.record("--hz", 20, "--", way.program(), "relay")
    assert "is under [unsampled]. Stops miss most threads and processes" in missed.summary


@ways("refused")
def test_waiting_for_a_cpu_takes_no_time_from_others(way):
    """The rivals are in the same session, because the scheduler shares a CPU out by sessions."""
    rivals = f'{" ".join(on_one_cpu())} {way.program()} spinners 4 exit & "$@"; kill $!'
    script = "./spending shares 300; for i in $(seq 300); do /bin/true; done"
    run_plain("sh", "-c", rivals, "sh", *way.command, "cpu", "--", *on_one_cpu(), "sh", "-c",
              script)
    assert Profile("cpu.pb.gz").cum("cpu")["take_turns"] == pytest.approx(3.15e8, rel=0.15)


@ways("refused")
def test_new_processes_are_found_soon_however_many_the_machine_has(way):
    crowd = "for i in $(seq 600); do sleep 60 & done; echo ready; read line; pkill -P $$"
    script = f"for i in $(seq 12); do {way.program()} short_threads 1 60; done"
    with started("sh", "-c", crowd, preload=()) as others:
        read_until_ready(others)
        profile = way.record("--", "sh", "-c", script)
        others.communicate("\n")
    assert int(profile.facts["processes"]) >= 11


def test_deep_stacks_are_cut_and_counted_and_signal_handlers_are_whole(way):
    profile = way.record("--", way.program(), "odd_stacks")
    stack = profile.stack("light")
    assert stack[-1] == "[truncated]" and set(stack[1:-1]) == {"descend"} and len(stack) > 55
    cut = profile.cum("samples")["[truncated]"]
    assert int(profile.facts["truncated_stacks"]) == cut and f"{cut} [truncated]" in profile.summary
    stack = profile.stack("heavy")
    assert stack[:3] == ("heavy", "on_signal", "[signal]")
    assert stack[-5:-3] == ("odd_stacks", "main") and stack[-1] == "_start"


def test_samples_that_find_no_room_are_counted(way):
    with started(*way.command, "cpu", "--hz", 2000, "--", way.program(), "shares", 500,
                 preload=(), env={"PAUSE_AROUND": "1"}) as command:
        read_until_ready(command)
        command.send_signal(signal.SIGSTOP)
        print(file=command.stdin, flush=True)
        assert command.stdout.readline().startswith("heavy")
        command.send_signal(signal.SIGCONT)
        truth = figures(read_until_ready(command))
        summary = command.communicate()[1]
    profile = Profile("cpu.pb.gz")
    lost = int(profile.facts["dropped_samples"])
    assert lost > 200 and f"{lost} samples were lost" in summary
    assert profile.total("cpu") == pytest.approx(truth["usage"], rel=0.03)


def test_generated_code_has_the_names_of_its_perf_map(way):
    profile = way.record("--", way.program("-fno-omit-frame-pointer"), "generated")
    os.unlink(f"/tmp/perf-{profile.truth['pid']}.map")
    assert profile.flat("cpu")["hot <loop>"] > 0.7 * profile.total("cpu")
    assert profile.cum("cpu")["main"] > 0.7 * profile.total("cpu")


def test_a_function_without_a_symbol_is_one_entry(way):
    path = way.program()
    start = re.search(r"0*(\w+) T heavy", run_plain("nm", path).stdout)[1]
    run_plain("strip", path)
    profile = way.record("--", path, "shares", 400)
    assert profile.flat("cpu")[f"spending+0x{start}"] > 0.6 * profile.truth["heavy"]


def test_a_program_and_a_libc_that_were_replaced_are_still_followed(way):
    os.mkdir("lib")
    shutil.copy(re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0], "lib")
    with way.every_kind(0, f"-Wl,-rpath,{Path('lib').resolve()}") as process:
        os.unlink("lib/libc.so.6")
        os.unlink("spending")
        shutil.copy("/bin/true", "spending")
        profile = way.record(process.pid, "--for", "0.4s")
    assert profile.stack("heavy")[:2] == ("heavy", "be_spinning")
    assert share_of_whole_stacks(profile) == 1


def test_a_program_keeps_its_names_if_its_mount_namespace_ends_first(way):
    os.mkdir("inside")
    script = f"mount -t tmpfs none inside; cp {way.program()} inside; inside/spending shares 200"
    result = run_plain("./heapprof", "cpu", "--", *in_namespaces("--mount"), "sh", "-ec", script)
    assert Profile("cpu.pb.gz").rows_of("heavy") and "no function names" not in result.stderr


@ways("unprivileged", "refused")
def test_a_process_whose_first_thread_has_ended_has_stacks(way):
    with started(*way.user, way.program(), "spinners", 1, "exit", preload=()) as process:
        wait_until(lambda: "Z" in states_of(process.pid))
        assert way.record(process.pid, "--for", "0.3s").stack("heavy")[1] == "be_spinning"
        assert "be_spinning" in way.heapprof("threads", process.pid).stdout


def check_total(total, truth, share, stolen_before):
    """Time that no parent was told of is known only to within what was stolen meanwhile."""
    assert (1 - share) * truth - (stolen_time() - stolen_before) < total < (1 + share) * truth


@ways("unprivileged", "refused")
def test_children_count_for_what_they_do_meanwhile_whoever_waits_for_them(way):
    stolen = stolen_time()
    with started(*way.user, way.program(), "odd_children", preload=()) as process:
        read_until_ready(process)
        with sampling(way, process.pid) as summary:
            truth = figures(go_on(process))
    check_total(summary["total"], truth["in_child"], 0.1, stolen)


def test_children_that_nobody_waits_for_count_though_they_are_a_small_part(way):
    stolen = stolen_time()
    profile = way.record("--", way.program(), "unheard_children")
    check_total(profile.total("cpu"), profile.truth["all"], 0.03, stolen)


@ways("refused")
def test_threads_that_wait_long_for_a_cpu_are_not_left_stopped(way):
    crowded = [*on_one_cpu(), "nice", "-n", 19, way.program(), "spinners", 300]
    with started(*way.user, *crowded, preload=()) as process:
        wait_until(lambda: states_of(process.pid).count("R") >= 300)
        with started(*way.command, "cpu", process.pid, "--for", "1.5s", preload=()) as command:
            while command.poll() is None:
                assert states_of(process.pid).count("t") <= 2
                time.sleep(0.05)
    assert command.returncode == 0


@ways("refused")
def test_a_woken_thread_that_waits_for_a_cpu_is_not_charged_to_its_sleep(way):
    one_cpu = on_one_cpu()
    with started(*one_cpu, way.program(), "spinners", 3, preload=()) as rivals:
        read_until_ready(rivals)
        profile = way.record("--", *one_cpu, "chrt", "--batch", 0, "./spending", "bursts", 300)
    asleep = sum(row.values["cpu"] for row in profile.rows
                 if "doze" in [frame.function for frame in row.frames])
    assert asleep < 0.25 * profile.total("cpu")


@ways("refused")
def test_a_thread_that_lives_in_the_kernel_is_soon_left_alone(way):
    words = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=4M", "count=30"]
    summary = way.record("--", *words).summary
    assert summary.index("can cut a large read or write short") < summary.index("records in")
    assert int(re.search(r"(\d+)\+\d+ records in", summary)[1]) >= 24


def test_a_thousand_threads_with_few_descriptors_and_little_locked_memory(way):
    limits = ["prlimit", "--nofile=256:", "--memlock=65536"]
    with way.every_kind(1000) as process:
        result = run_plain(*limits, *way.command, "cpu", process.pid, "--for", "0.5s", "--json")
    summary = json.loads(result.stdout)
    assert summary["threads"] == 1006 and summary["sites"][0]["function"] == "heavy"
    assert "stopping" not in result.stderr or (not way.user and "locked memory" in result.stderr)


def test_page_faults_show_who_first_touches_memory(way):
    profile = way.record("--event", "page-faults", "--", way.program(), "touches")
    assert profile.units == {"samples": "count", "page-faults": "count"} and profile.period == 101
    # Each CPU counts by itself, and may keep almost a whole period back.
    slack = 101 * min(os.cpu_count(), 4)
    assert profile.flat("page-faults")["touch_many"] == pytest.approx(6000, abs=slack)
    assert profile.flat("page-faults")["touch_few"] == pytest.approx(2000, abs=slack)


@pytest.mark.parametrize("event", ["cycles", "instructions", "cache-misses", "branch-misses"])
def test_hardware_events_work_or_are_said_to_be_missing(way, event):
    has_counter = "<not supported>" not in run_plain("perf", "stat", "-e", event, "true").stderr
    words = ["cpu", "--event", event, "--", way.program(), "shares", 200]
    result = way.heapprof(*words, status=0 if has_counter else 2)
    if has_counter:
        assert Profile("cpu.pb.gz").total(event) > 0
    else:
        assert f"this machine has no counter for {event}" in result.stderr and result.stdout == ""


@pytest.mark.parametrize("call", ["perf_event_open", "sched_getattr", "sched_setattr"])
def test_a_filter_that_kills_is_found_out_first(way, call):
    result = run_plain(*filtered("kill_for_and_run", call), "./heapprof", "cpu", "--wall", "--",
                       way.program(), "shares", 400)
    assert ("a seccomp filter refuses" in result.stderr) == (call == "perf_event_open")
    assert not Profile("cpu.pb.gz").lacks("take_turns")
