"""Each version of the formats stays readable. tests/data/README.md describes the files."""

import gzip
import struct
from pathlib import Path

import pytest
from support.build import DATA, program, version1_library
from support.command import answer, heapprof, refusal
from support.expected import CERTAIN
from support.history import EXTENSION, curves, histories
from support.process import started
from support.profile import Profile
from support.server import serving


def state_bytes(version):
    return gzip.decompress((DATA / f"version{version}.state.gz").read_bytes())


def both_profiles(version):
    Path("old.state").write_bytes(state_bytes(version))
    heapprof("dump", "old.state", "-o", "dumped")
    return ["dumped", DATA / f"version{version}.pb.gz"]


def totals(profile):
    return [profile.total(kind) for kind in ["alloc_objects", "inuse_space", "born_space"]]


def test_files_of_format_version_one_still_open():
    dumped, kept = map(Profile, both_profiles(1))
    assert totals(dumped) == totals(kept) == [4000, 350_000, 350_000]
    assert all(dumped.total(kind) == kept.total(kind) for kind in kept.units)
    assert EXTENSION not in dumped.raw and dumped.losses == {}
    assert answer("top", DATA / "version1.pb.gz")["sites"][0]["function"] == "half_kept"


def test_files_of_format_version_two_still_open():
    for path in both_profiles(2):
        profile = Profile(path)
        assert totals(profile) == [1200, 110_000, 110_000] and profile.losses == {}
        assert profile.facts["last_sample_ms"] == "599000"
        found = {row.labels["bytes"]: curve for row, curve in curves(profile)}
        births = {time: -(-time // 1000) for time in found[128]}
        assert len(births) > 140
        assert found == {128: {time: 100 * count for time, count in births.items()},
                         8192: {time: 5000 * min(count, 10) for time, count in births.items()}}
    assert all(live == 100 * births[time] for time, live in histories(path)["quiet"][:-1])


def test_mappings_threads_findings_and_an_account_of_version_two_still_open():
    for path in both_profiles("2-mapped"):
        result = answer("leaks", "--no-symbolize", path)
        every_site = result["sites"] + result["other_sites"]
        for kind, count, mebibytes in ("thread", 152, 1216), ("mapping", 121, 121):
            sites = [site for site in every_site if site["kind"] == kind]
            assert sum(site["count"] for site in sites) == count
            assert sum(site["live_bytes"] for site in sites) == mebibytes << 20
        assert result["resident"]["trend"] == "growing"
    assert result["unreachable_objects"] == 119
    account = answer("memory", path)
    assert (account["ended_threads"], account["parts"]["stacks"]) == (120, 1257472)
    assert account["sites"][0]["resident_bytes"] == 120 << 20


def test_a_state_file_of_version_one_that_exited_without_a_sample_was_not_killed():
    content = bytearray(state_bytes(1))
    struct.pack_into("QI", content, 720, 0, 1)  # the time of the latest sample, and the exit
    Path("old.state").write_bytes(content)
    heapprof("dump", "old.state", "-o", "dumped")
    assert Profile("dumped").facts["reason"] == "exit"


def test_a_damaged_state_file_of_version_one_is_refused():
    whole = state_bytes(1)
    for content, cause in [(whole[:30_000], "truncated"),
                           (whole[:2000] + b"\xee" * 9000 + whole[11_000:], "damaged")]:
        Path("bad").write_bytes(content)
        assert cause in refusal("dump", "bad")


def test_additions_to_version_two_are_skipped_unless_they_are_required():
    def changed(offset, layout, *values):
        content = bytearray(state_bytes(2))
        struct.pack_into(layout, content, offset, *values)
        Path("changed").write_bytes(content)
        return "changed"

    features, last_extent = 16, 240 + 127 * 32
    heapprof("dump", changed(last_extent, "3QI", 4096, 0, 0, 99), "-o", "dumped")
    assert totals(Profile("dumped")) == [1200, 110_000, 110_000]
    assert "cannot read" in refusal("dump", changed(features, "Q", 1))
    whole_file_again = len(state_bytes(2)), 0, 0, 2
    assert "damaged" in refusal("dump", changed(last_extent, "3QI", *whole_file_again))


@pytest.mark.parametrize("state", ["state", "off"])
def test_a_process_that_runs_the_library_of_version_one_is_dumped_and_served(state):
    with started(program("live.c"), "sprawl", preload=[version1_library()],
                 state_dir=state) as process:
        process.stdout.readline()
        heapprof("dump", process.pid, "-o", "dumped")
        with serving(process.pid) as server:
            assert server.profile().flat("inuse_space")["numbered_site"] == 4096 * CERTAIN
            assert server.metrics()["heapprof_live_bytes"] == 4096 * CERTAIN
            assert b"numbered_site" in server.get("/").body
        process.communicate("")
    dumped, own = Profile("dumped"), Profile("heap.pb.gz")
    assert "last_sample_ms" not in own.facts and EXTENSION not in dumped.raw
    rows = [sorted((row.frames[0].address, *row.labels.items(), *row.values.items())
                   for row in profile.rows if "born" in row.labels) for profile in (dumped, own)]
    assert rows[0] == rows[1] and all(dumped.total(kind) == own.total(kind) for kind in own.units)
