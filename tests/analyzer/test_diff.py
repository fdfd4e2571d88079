"""diff and check tell a change from sampling noise."""

import os
import shutil

import pytest
from support.build import program
from support.command import answer, by_function, heapprof, made_up_profile, refusal
from support.process import run

ALLOCATED = "--sample-index=alloc_space"


def hundred_sites(name, *flags, **settings):
    run(program("hundred_sites.c", "-lm", *flags), "allocate", out=name, keep=0, **settings)
    return name


def test_few_pairs_of_runs_of_one_program_show_any_significant_site():
    alarms = failures = 0
    for pair in range(100):
        old, new = (hundred_sites(name, seed=2 * pair + i) for i, name in enumerate(["old", "new"]))
        significant = by_function("diff", "significant", ALLOCATED, old, new)
        assert len(significant) > 50
        alarms += any(significant.values())
        failures += heapprof("check", ALLOCATED, "--base", old, "--max-increase", "0%", new,
                             status=None).returncode
    print(f"{alarms} of 100 pairs show a significant site; {failures} fail a budget of 0%")
    assert alarms <= 10 and failures <= 2


@pytest.mark.parametrize("old_program_remains", [True, False])
def test_a_regression_in_a_rebuilt_program_comes_first(old_program_remains):
    for seed in range(5):
        shutil.copy(program("hundred_sites.c", "-lm", "-O1"), "first")
        run("./first", "allocate", out="old", seed=seed)
        if not old_program_remains:
            os.remove("first")
        hundred_sites("new", "-DGROWN", "-O3", seed=seed + 100)
        first = answer("diff", ALLOCATED, "old", "new")["sites"][0]
        assert (first["function"], first["significant"]) == ("site_72", True)
        assert first["delta"] == pytest.approx(0.3 * 1000 * 2**19, rel=0.5)
        assert "site_72" in heapprof("diff", ALLOCATED, "old", "new").stdout.splitlines()[3]


def test_names_match_without_compiler_suffixes_and_rust_hashes():
    made_up_profile("old", {(b"a.isra.0",): 1, (b"b.constprop.1.cold",): 2, (b"_Z1ci",): 3,
                            (b"_ZN1d1e17h0123456789abcdefE.llvm.42",): 4, (b"main.party",): 5})
    made_up_profile("new", {(b"a",): 1, (b"b.part.0",): 2, (b"_Z1cl.cold",): 3,
                            (b"_ZN1d1e17hfedcba9876543210E",): 9, (b"main.party",): 1})
    assert by_function("diff", "delta", "old", "new") == {"d::e": 5, "main.party": -4}


def test_a_lambda_matches_whatever_its_number_and_whether_or_not_it_is_inlined():
    made_up_profile("old", {(b"_ZZ1aiENKUliE_clEi",): 1, (b"_ZZZ1biENKUlvE0_clEvENKUlcE_clEc",): 2})
    made_up_profile("new", {(b"_ZZ1aiENKUliE1_clEi",): 4,
                            (b"b::{lambda}::operator()::{lambda}::operator()",): 2})
    assert by_function("diff", "delta", "old", "new") == {"a::{lambda}::operator()": 3}


def test_normalize_compares_shares():
    made_up_profile("old", {(b"a",): 100, (b"b",): 100, (b"c",): 200})
    made_up_profile("new", {(b"a",): 1000, (b"b",): 2000, (b"c",): 1000})
    assert by_function("diff", "delta", "--normalize", "old", "new") == {"b": 1000, "c": -1000}


def test_profiles_of_different_kinds_are_refused():
    made_up_profile("old", {(b"a",): 1})
    made_up_profile("new", {(b"a",): 1}, sample_type=b"cpu")
    assert "new: has no sample type inuse_space. It has: cpu" in refusal("diff", "old", "new")


@pytest.mark.parametrize("option, kept, broken, culprit", [
    ("--max-inuse", "350000", "349999", "half_kept"), ("--max-allocs", "4k", "3999", "kept"),
    ("--max-peak", "1M", "340 KiB", "half_kept")])
def test_an_exact_budget_breaks_at_its_limit_and_names_the_sites(option, kept, broken, culprit):
    run(program("counts.c"), "known", rate=1)
    assert heapprof("check", option, kept).stdout.startswith("ok")
    report = heapprof("check", option, broken, status=1).stdout
    assert report.startswith(f"FAILED {option}") and f" {culprit}  counts.c:" in report
    assert answer("check", option, broken, status=1)["passed"] is False


def test_noise_alone_does_not_break_a_budget():
    notes = 0
    for seed in range(20):
        run(program("dumps.c"), "hold", 100, seed=seed, rate="2M")
        notes += "within sampling noise" in heapprof("check", "--max-inuse", "100M").stdout
        heapprof("check", "--max-inuse", "30M", status=1)
    assert notes > 3


def test_an_increase_names_the_site_that_rose():
    arguments = [ALLOCATED, "--base", hundred_sites("old", rate=1),
                 hundred_sites("new", "-DGROWN", rate=1)]
    heapprof("check", *arguments, "--max-increase", "10%")
    for budget in ["1%", "100M"]:
        (result,) = answer("check", *arguments, "--max-increase", budget, status=1)["budgets"]
        assert [site["function"] for site in result["sites"]] == ["site_72"]


@pytest.mark.parametrize("arguments, cause", [
    ([], "needs a budget"), (["--max-peak", "1G"], "HEAPPROF_RATE=1"),
    (["--max-inuse", "lots"], "--max-inuse takes a size"), (["--max-allocs", "-1"], "a number"),
    (["--max-increase", "5%"], "go together"),
    (["--base", "heap.pb.gz", "--max-increase", "%"], "such as 10%")])
def test_a_budget_that_cannot_be_checked_is_an_error(arguments, cause):
    run(program("dumps.c"), "hold", 10)
    assert cause in refusal("check", *arguments)
