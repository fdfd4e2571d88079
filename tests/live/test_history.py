"""The history of live bytes, by every way that a profile is made or passed on."""

import re
import resource
import signal
import struct
from collections import defaultdict
from pathlib import Path

import pytest
from support.build import program
from support.command import COMMAND, heapprof, refusal, varint
from support.history import EXTENSION, curves, histories, rewrite, signed_numbers
from support.pprof import pprof
from support.process import dump_by_signal, numbered_dumps, run, run_plain, started, wait_until
from support.profile import Profile, fields, numbers
from support.server import serving

NAMES = ["busy", "quiet", "resized"]
YEAR = 365 * 86400


def scenario(*words):
    return program("history.c", "-rdynamic"), *words


def state_file():
    (path,) = Path("state").iterdir()
    return path


def logged_changes():
    """The program's own record: for each site, pairs of nanoseconds and bytes gained."""
    changes = defaultdict(list)
    for site, time, gained in struct.iter_unpack("3q", Path("changes").read_bytes()):
        changes[site].append((time, gained))
    return changes


def live_at(changes, millisecond):
    return sum(gained for time, gained in changes if time < millisecond * 10**6)


def check_against_the_log(path):
    profile, found = Profile(path), histories(path)
    end = int(profile.facts["uptime_ms"])
    moments = [time for time in signed_numbers(profile.raw) if time < end]
    assert len(moments) >= 90 and set(found) == set(NAMES) and profile.losses == {}
    for site, changes in logged_changes().items():
        points = [[time, live_at(changes, time)] for time in moments]
        points.append([end, live_at(changes, end + 1)])
        expected = [point for index, point in enumerate(points) if index in (0, len(moments)) or
                    not points[index - 1][1] == point[1] == points[index + 1][1]]
        assert found[NAMES[site]] == expected


@pytest.mark.parametrize("seconds", [1, 100, 3 * YEAR])
def test_every_kind_of_dump_has_the_programs_own_history(seconds):
    with started(*scenario("random_lives", seconds), rate=1) as process:
        process.stdout.readline()
        dump_by_signal(process.pid)
        check_against_the_log("heap.pb.gz")
        heapprof("dump", process.pid, "-o", "from_memory")
        check_against_the_log("from_memory")
        process.communicate("")
    assert Profile(numbered_dumps()[-1]).facts["reason"] == "exit"
    check_against_the_log(numbered_dumps()[-1])

    with started(*scenario("random_lives", seconds), rate=1, state_dir="state") as process:
        process.stdout.readline()
    heapprof("dump", state_file(), "-o", "killed")
    check_against_the_log("killed")


def test_a_block_keeps_its_past_when_the_process_dies_in_realloc():
    run(*scenario("die_in_realloc"), rate=1, state_dir="state", status=-signal.SIGSEGV)
    heapprof("dump", state_file(), "-o", "dumped")
    assert {live for _, live in histories("dumped")["quiet"]} == {100_000}


def test_a_resized_block_leaves_no_gap_and_never_counts_twice():
    run(*scenario("resize_all_the_time"), rate=1)
    sizes = [live for _, live in histories("heap.pb.gz")["resized"]]
    assert len(sizes) > 90 and sizes == sorted(sizes) and 100_000 <= sizes[0] < sizes[-1] < 101_000


def count_lost_histories(profile):
    """Each of the others must be exact."""
    rows, changes = list(curves(profile)), logged_changes()
    first = min(row.frames[0].address for row, _ in rows)
    for row, curve in rows:
        site = changes[(row.frames[0].address - first) // 16]
        assert curve is None or curve == {time: live_at(site, time) for time in curve}
    assert len(rows) == len(changes)
    return sum(curve is None for _, curve in rows)


def test_a_full_ledger_reports_the_histories_that_it_lost():
    run(*scenario("many_histories"), rate=1, depth=1, max_memory="128K")
    profile = Profile("heap.pb.gz")
    lost = count_lost_histories(profile)
    assert 5 <= lost <= 115 and profile.losses == {"lost_histories": lost}
    assert f"{lost} stacks have no history" in profile.warnings[0]


def test_histories_that_move_to_a_new_extent_during_a_copy_are_found():
    with started(*scenario("many_histories"), rate=1, depth=1, state_dir="state") as host:
        host.stdout.readline()
        # The command has read the ledger's directory by then, and none of its records.
        with started("strace", "-o", "trace", "-P", state_file().absolute(), "-e",
                     "inject=pread64:signal=STOP:when=5", COMMAND, "dump", state_file(), "-o",
                     "dumped", preload=()) as tracer:
            wait_until(lambda: Path("trace").exists() and "stopped" in Path("trace").read_text())
            print(file=host.stdin, flush=True)
            host.stdout.readline()
            run_plain("pkill", "-CONT", "-P", tracer.pid)
            assert tracer.wait() == 0
    assert count_lost_histories(Profile("dumped")) == 0


def test_blocks_that_a_state_file_lacks_cost_their_rows_the_history():
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))}
    with started(program("live.c"), "sprawl", state_dir="state", popen=limit) as process:
        process.stdout.readline()
    heapprof("dump", state_file(), "-o", "dumped")
    profile = Profile("dumped")
    with_births = {row.frames[0].address for row in profile.rows if "born" in row.labels}
    outcomes = {(row.frames[0].address in with_births, curve is not None)
                for row, curve in curves(profile)}
    assert outcomes - {(True, True)} == {(False, False)}


@pytest.fixture
def dumps():
    for name, seconds in [("early", 10), ("late", 1000)]:
        run(*scenario("random_lives", seconds), rate=1, out=f"{name}.pb.gz")


@pytest.mark.parametrize("words", [["-raw"], ["-top"], ["-top", "-base=early.pb.gz"]])
def test_pprof_says_the_same_with_and_without_the_history(words, dumps):
    with_history = pprof(*words, "late.pb.gz")
    assert "resized" in with_history and EXTENSION in Profile("late.pb.gz").raw
    for path in "early.pb.gz", "late.pb.gz":
        rewrite(path, path)
    assert pprof(*words, "late.pb.gz") == with_history


def test_symbolize_keeps_the_history(dumps):
    heapprof("symbolize", "late.pb.gz")
    assert any(name.endswith("history.c") for name in Profile("late.pb.gz").strings)
    check_against_the_log("late.pb.gz")


def test_the_history_may_be_stored_unpacked(dumps):
    rewrite("late.pb.gz", "unpacked", numbers(Profile("late.pb.gz").raw, EXTENSION),
            lambda sample: numbers(sample, EXTENSION))
    check_against_the_log("unpacked")


def test_a_nonsensical_history_does_no_harm(dumps):
    extremes = [0, 1, 2, 32, 34, 2**33, 2**63, 2**64 - 1, 2**64 - 2]
    notes = [number for head in extremes for value in extremes for number in (head, value)]
    for moments in [], extremes, extremes[::-1], list(range(0, 2048, 2)):
        rewrite("late.pb.gz", "odd", moments, lambda _: [b"".join(map(varint, [*notes, 2]))])
        for words in ["leaks"], ["leaks", "--json"], ["churn"], ["report", "-o", "odd.html"]:
            assert heapprof(*words, "--no-symbolize", "odd", status=None).returncode in (0, 1)
    assert "moments" in refusal("leaks", rewrite("late.pb.gz", "odd", [2] * 1025))
    assert "odd" in refusal("leaks", rewrite("late.pb.gz", "odd", [b"\x80"]))


def test_the_live_report_has_the_history_and_scrapers_do_not_get_it():
    with started(*scenario("random_lives", 1000), rate=1) as process:
        process.stdout.readline()
        with serving(process.pid) as server:
            page = server.get("/").body.decode()
            scraped = [server.profile(f"/debug/pprof/{path}") for path in ["heap", "allocs"]]
        heapprof("dump", process.pid, "-o", "dumped")
    heapprof("report", "dumped", "-o", "report.html")
    areas = [re.findall(r'<polygon class="layer\d" points="(.*?)"', text)
             for text in [page, Path("report.html").read_text()]]
    assert areas[0] == areas[1] and len(set(areas[0][0].split())) > 200
    for profile in scraped:
        assert len(profile.units) == 4 and profile.rows
        assert all(EXTENSION not in each for each in [profile.raw, *map(fields, profile.raw[2])])
