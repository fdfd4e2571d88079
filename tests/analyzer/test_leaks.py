"""Planted leaks are found, and innocent sites are left alone."""

import itertools
from collections import Counter
from pathlib import Path

import pytest
from support.build import ROOT, program
from support.command import answer, by_function, heapprof, refusal, remove_history
from support.process import numbered_dumps, run, run_plain

LEAKS = {"steady_leak", "slow_leak", "bursty_leak", "leak_beside_table", "faint_leak"}


def planted():
    return program("planted.c", "-rdynamic")


@pytest.mark.long
def test_over_twenty_seeds_every_leak_grows_and_nothing_else_does():
    judged = Counter()
    ways = list(itertools.product(["by history", "by births"], ["one dump", "series"]))
    for seed in range(20):
        pid = run(planted(), "service", seed, seed=seed, at_exit=0).pid
        for way in ways:
            if way == ("by births", "one dump"):
                remove_history("heap.pb.gz", *numbered_dumps(pid))
            files = ["heap.pb.gz"] if "one dump" in way else numbered_dumps(pid)
            for site in answer("leaks", *files)["sites"]:
                name, verdict = site["function"], site["verdict"]
                judged[way, name, verdict] += 1
                if name in LEAKS and site["samples"] >= 20:
                    judged[way, "leaks with 20 samples or more"] += 1
                    assert verdict == "growing", (seed, way, site)
                elif name not in LEAKS:
                    assert verdict != "growing", (seed, way, site)
    print(*sorted(judged.items()), sep="\n")
    for way in ways:
        assert judged[way, "leaks with 20 samples or more"] >= 70
        for name in ["startup_table", "filling_cache", "evicting_cache", "queue", "loaded_midway"]:
            assert judged[way, name, "bounded"] == 20


def test_each_site_has_its_growth_its_evidence_and_its_stack():
    run(planted(), "service", 1, rate=1, at_exit=0)
    sites = {site["function"]: site for site in answer("leaks")["sites"]}
    minutes = answer("churn")["seconds"] / 60
    leak = sites["steady_leak"]
    assert leak["bytes_per_minute"] == pytest.approx(leak["live_bytes"] / minutes, rel=0.03)
    assert [frame["function"] for frame in leak["stack"][:3]] == ["steady_leak", "service", "main"]
    for name, words in {"steady_leak": "since the start", "startup_table": "start-up",
                        "filling_cache": "filled in the first", "queue": "turns over"}.items():
        assert words in sites[name]["evidence"]
    assert by_function("churn", "allocations")["pure_churn"] > 0
    assert "pure_churn" not in sites and sites["faint_leak"]["verdict"] == "growing"
    assert "not proof" in heapprof("leaks").stdout


def test_too_few_samples_is_unclear_with_a_rate_that_settles_it():
    run(planted(), "service", 1, seed=1, at_exit=0)
    (site,) = answer("leaks", "--focus", "faint_leak")["sites"]
    assert site["verdict"] == "unclear" and "HEAPPROF_RATE=" in site["evidence"]
    run(planted(), "service", 1, seed=1, at_exit=0, rate=site["settling_rate"])
    assert by_function("leaks", "verdict")["faint_leak"] == "growing"


def test_without_a_history_it_takes_a_series_to_settle_what_one_dump_otherwise_does():
    run(planted(), "ambiguous", seed=1, at_exit=0)
    truth = {"late_leak": "growing", "slow_queue": "bounded", "enlarged_buffer": "growing"}
    assert by_function("leaks", "verdict") == truth
    assert "weaker" not in heapprof("leaks").stdout
    remove_history("heap.pb.gz", *numbered_dumps())
    assert by_function("leaks", "verdict") == dict.fromkeys(truth, "unclear")
    assert by_function("leaks", "verdict", *numbered_dumps(), "heap.pb.gz") == truth
    assert "That is weaker" in heapprof("leaks").stdout


def test_what_only_looks_like_growth_or_like_its_end_is_not_taken_for_it():
    run(planted(), "deceptive", seed=1, at_exit=0)
    assert by_function("leaks", "verdict") == {
        "full_cache": "bounded", "session_table": "bounded", "enlarged_buffer": "growing"}
    remove_history("heap.pb.gz", *numbered_dumps())
    assert by_function("leaks", "verdict") == dict.fromkeys(
        ["full_cache", "session_table", "enlarged_buffer"], "unclear")
    verdicts = by_function("leaks", "verdict", *numbered_dumps())
    assert "growing" not in (verdicts["full_cache"], verdicts["session_table"])
    assert verdicts["enlarged_buffer"] != "bounded"


def test_rates_of_workers_that_take_turns_are_over_the_whole_time():
    run(planted(), "relay", rate=1)
    assert by_function("churn", "allocations_per_second", *numbered_dumps())[
        "steady_leak"] == pytest.approx(100, rel=0.01)
    assert by_function("leaks", "bytes_per_minute", *numbered_dumps())[
        "steady_leak"] == pytest.approx(6000 << 20, rel=0.03)


def test_blame_goes_past_wrappers_to_the_users_code():
    run(planted(), "wrapped_leaks", rate=1)
    assert by_function("leaks", "verdict") == {
        "by_strdup": "growing", "by_xmalloc": "growing", "pool_get": "growing",
        "by_fopen": "bounded"}
    for verb, field, value in [("leaks", "live_bytes", 20_000), ("churn", "bytes", 20_000)]:
        assert by_function(verb, field, "--wrapper", "^pool_")["by_pool"] == value


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O0", "-g0"], ["-O2", "-g0"]], ids=str)
def test_blame_goes_past_containers(flags):
    run(program("inlined.cc", "-rdynamic", *flags), "containers", rate=1)
    assert by_function("leaks", "verdict") == {"shop::Ledger::record": "growing",
                                               "containers": "bounded"}


@pytest.mark.parametrize("flags", [["-g"], ["-O"], ["-C", "symbol-mangling-version=v0"]], ids=str)
@pytest.mark.full
def test_blame_goes_past_rusts_alloc(flags):
    run_plain("/usr/bin/rustc", *flags, "-o", "hoard", ROOT / "tests/compat/sources/hoard.rs")
    run("./hoard")
    largest = max(answer("churn")["sites"], key=lambda site: site["bytes"])
    assert largest["function"] == "hoard::hoard"


def test_an_exit_dump_lists_what_was_never_freed_less_the_runtimes_own():
    run(planted(), "wrapped_leaks", rate=1)
    found = answer("leaks")
    assert found["after_exit"] and found["runtime_bytes"] > 4096
    assert {site["function"]: site["never_freed_bytes"] for site in found["sites"]
            if site["function"] != "by_fopen"} == {"by_strdup": 2700, "by_xmalloc": 10_000,
                                                   "pool_get": 20_000}
    assert "Still live when the process exited" in heapprof("leaks").stdout


@pytest.mark.parametrize("text, left", [
    ("leak:by_strdup", {"by_xmalloc", "pool_get"}), ("leak:^by_*c$", {"by_strdup", "pool_get"}),
    ("leak:^strdup$\nleak:^y_", {"by_xmalloc", "pool_get"}), ("leak:planted.c", set()),
    ("\ufeff# known\r\n\r\n  leak: by_pool \t\r\nleak:by_str*\r\n", {"by_xmalloc"})])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_suppressions_match_any_frame(text, left, encoding):
    run(planted(), "wrapped_leaks", rate=1)
    Path("known").write_bytes(text.encode(encoding))
    assert set(by_function("leaks", "verdict", "--suppressions", "known")) - {"by_fopen"} == left
    heapprof("leaks", "--fail", "--suppressions", "known", status=1 if left else 0)


def test_a_bad_suppression_is_named_by_its_line():
    run(planted(), "wrapped_leaks", rate=1)
    Path("known").write_text("leak:a\nrace:b\n")
    assert "known: line 2" in refusal("leaks", "--suppressions", "known")


def test_churn_gives_rates_sizes_and_advice():
    run(planted(), "churn", rate=1)
    sites = {site["function"]: site for site in answer("churn")["sites"]}
    tiny, large = sites["tiny_temporaries"], sites["large_temporaries"]
    assert list(sites)[0] == "tiny_temporaries"
    assert (tiny["allocations_per_second"], tiny["bytes_per_second"]) == pytest.approx(
        (100_000, 2_400_000), rel=1e-3)
    assert (tiny["mean_size"], tiny["short_lived_share"], large["short_lived_share"]) == (24, 1, 0)
    assert {name: site["kind"] for name, site in sites.items() if site["advice"]} == {
        "tiny_temporaries": "tiny", "doubling_buffer": "climbing", "inching_buffer": "fixed_step"}
    assert "from 64 B to 256 KiB" in heapprof("churn").stdout
    assert "about 256 steps between 32 KiB and 64 KiB" in sites["inching_buffer"]["advice"]


def test_churn_gives_the_same_advice_when_sampled():
    run(planted(), "churn", seed=1)
    assert {name: kind for name, kind in by_function("churn", "kind").items()
            if kind != "ordinary"} == {"tiny_temporaries": "tiny", "doubling_buffer": "climbing",
                                       "inching_buffer": "fixed_step"}


def test_churn_between_two_dumps_leaves_out_what_came_before():
    run(planted(), "churn", rate=1)
    between = answer("churn", "heap.pb.gz", "half.pb.gz")
    counts = {site["function"]: site["allocations"] for site in between["sites"]}
    assert between["seconds"] == 5 and counts["tiny_temporaries"] == 500_000
    assert "first_half_only" not in counts
    assert by_function("churn", "allocations", "heap.pb.gz")["first_half_only"] == 25_000
