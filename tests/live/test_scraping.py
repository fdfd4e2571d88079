"""What a scraper makes of successive profiles, which it subtracts row by row."""

import contextlib
import gzip
import os
import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.build import program
from support.command import answer, by_function, heapprof
from support.expected import CERTAIN
from support.pprof import pprof, top
from support.process import run_plain, started, wait_until
from support.profile import COUNTS, Profile, one, read_sample
from support.server import serving

CUMULATIVE = ["alloc_objects", "alloc_space"]
REST = "[other stacks]"


def fetch_within_limits(server, path="/debug/pprof/allocs"):
    """These are Pyroscope's defaults: for rows, a burst, a stack and a string."""
    profile = server.profile(path)
    assert len(profile.rows) <= 16_000
    assert len(gzip.decompress(Path("fetched").read_bytes())) <= 2 << 20
    assert all(len(read_sample(row)[0]) <= 1000 for row in profile.raw[2])
    assert max(map(len, profile.strings)) <= 65_535
    return profile


def totals(profile):
    return [profile.total(kind) for kind in COUNTS]


class Scraper:
    """Like Grafana Alloy, it knows a row by its addresses and labels, and remembers a row that is
    absent. Like Pyroscope, it takes no notice of a row that has fallen."""

    def __init__(self, server, path="/debug/pprof/allocs"):
        self.server, self.path, self.known = server, path, Counter()

    def scrape(self):
        """Returns the bytes that each innermost function has allocated since the last scrape."""
        self.profile = fetch_within_limits(self.server, self.path)
        now, changes = Counter(), Counter()
        for row in self.profile.rows:
            key = (hash(tuple(frame.address for frame in row.frames)), *sorted(row.labels.items()))
            for kind in CUMULATIVE:
                assert (kind, key) not in now
                now[kind, key] = row.values[kind]
            changes[row.frames[0].function] += max(
                0, row.values["alloc_space"] - self.known["alloc_space", key])
        # `pprof -base` takes an absent row for 0, and would show a fall as a negative value.
        assert not self.known - now
        self.known = now
        return +changes


@contextlib.contextmanager
def obeying(**settings):
    """Gives a function that hands the process an order, and a server for the process."""
    with started(program("scraped.c"), "obey", **{"rate": 1, **settings}) as host:
        def order(*words):
            print(*words, file=host.stdin, flush=True)
            assert host.stdout.readline() == "done\n"

        assert host.stdout.readline() == "done\n"
        order.pid = host.pid
        with serving(host.pid) as server:
            yield order, server


@contextlib.contextmanager
def spawning(**settings):
    """Gives a function that starts a worker and returns its pid, and a server for them all."""
    with started(program("scraped.c"), "spawn", at_exit=0, **settings) as host:
        def spawn(path=program("scraped.c")):
            print(path, file=host.stdin, flush=True)
            return int(host.stdout.readline())

        first = spawn()
        with serving(host.pid) as server:
            yield spawn, first, server


def end(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{pid}").exists())


def test_addresses_stay_as_workers_come_and_go():
    with spawning() as (spawn, oldest, server):
        scraper = Scraper(server)
        assert scraper.scrape() == {"held": CERTAIN}
        for _ in range(3):
            newest = spawn()
            assert scraper.scrape() == {"held": CERTAIN}
            end(oldest)
            assert scraper.scrape() == {}
            oldest = newest
        end(oldest)
        assert scraper.scrape() == {}
        assert scraper.profile.counts("held") == (4, 4 * CERTAIN, 0, 0)


def test_copies_of_a_program_add_nothing_to_the_sum_but_their_counts():
    with spawning() as (spawn, _, server):
        before = server.profile()
        for number in range(20):
            worker = spawn(shutil.copy(program("scraped.c"), f"./copy{number}"))
            server.metrics()
            end(worker)
        after = server.profile()
    assert after.counts("held") == (21, 21 * CERTAIN, 1, CERTAIN) and len(after.rows) == 1
    assert (after.mappings, len(after.strings)) == (before.mappings, len(before.strings))


def test_a_change_of_rate_moves_no_row():
    with obeying() as (order, server):
        scraper = Scraper(server)
        order("l", 1000)
        assert scraper.scrape() == {"latecomer": 1000}
        order("r", 4096)
        order("l", CERTAIN)
        assert scraper.scrape() == {"latecomer": CERTAIN}


@pytest.mark.parametrize("flags", [[], ["-no-pie"]], ids=["pie", "fixed"])
def test_served_addresses_still_lead_to_the_code(flags):
    path = program("scraped.c", *flags)
    run_plain("strip", "-o", "scraped", path)
    with spawning() as (spawn, first, server):
        end(first)
        server.profile(f"/debug/pprof/heap?pid={spawn('./scraped')}")
    heapprof("symbolize", "--debug-dir", path.parent, "-o", "named", "fetched")
    assert Profile("named").flat("inuse_space") == {"held": CERTAIN}


def test_pprof_disassembles_from_the_server():
    path = program("scraped.c", "-no-pie")
    with started(path, "worker") as host:
        host.stdout.readline()
        with serving(host.pid) as server:
            listing = pprof("-disasm=held", path, f"{server.url}/debug/pprof/heap")
    assert any("32MB" in line and "CALL" in line for line in listing.splitlines())


def test_the_losses_of_every_process_are_in_the_sum():
    script = '(echo k 0 4000 10 0; exec sleep 600) | "$0" obey &'
    with started("sh", "-c", f"{script * 2} wait", program("scraped.c"), rate=1,
                 max_memory="128K") as host:
        assert host.stdout.read(4 * len("done\n")).count("done") == 4
        with serving(host.pid) as server:
            profile, metrics = server.profile(), server.metrics()
    lost = metrics['heapprof_lost_total{kind="stacks"}']
    assert int(profile.facts["lost_stacks"]) == lost > 0
    assert sum(f"heapprof: {lost} samples are under [overflow]" in warning
               for warning in profile.warnings) == 1


def test_a_profile_is_dated_now_although_its_processes_have_ended():
    with spawning() as (_, first, server):
        end(first)
        server.metrics()
        before = time.time_ns()
        assert one(server.profile().raw, 9) >= before


@contextlib.contextmanager
def serving_names(kinds, *flags):
    with started(program("scraped_names.cc", "-O0", f"-DKINDS={kinds}", *flags), rate=1) as host:
        host.stdout.readline()
        with serving(host.pid) as server:
            yield server


def test_names_are_demangled_and_the_symbols_kept():
    with serving_names(2) as server:
        for query in "", "?full=1":
            profile = server.profile(f"/debug/pprof/heap{query}")
            assert profile.counts("store::Shelf::stock") == (2, 3, 2, 3)
            symbols = {profile.strings[one(entry, 3)] for entry in profile.functions.values()}
            assert sum(symbol.startswith("_ZN5store5Shelf5stock") for symbol in symbols) == 2
        assert top(f"{server.url}/debug/pprof/heap")["store::Shelf::stock"] == 3


def test_a_suppression_matches_the_whole_name_in_a_served_profile():
    Path("known").write_text("leak:stock<*, 1ul>\n")
    with serving_names(2) as server:
        server.profile()
    assert answer("leaks", "--suppressions", "known", "fetched")["suppressed_bytes"] == 2


def test_a_demangled_name_still_says_how_many_functions_share_its_code():
    folding = ["-fno-ipa-icf", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"]
    with serving_names(2, "-DONE_SIZE", *folding) as server:
        server.profile()
    assert by_function("top", "flat", "fetched")[
        "store::Shelf::stock (or 1 other with the same code)"] == 2


def test_long_symbols_count_towards_the_size():
    with serving_names(2500) as server:
        profile = fetch_within_limits(server)
        whole = server.profile("/debug/pprof/allocs?full=1")
    assert len(gzip.decompress(Path("fetched").read_bytes())) > 2 << 20
    assert totals(profile) == totals(whole)
    kept = sorted(row.values["inuse_space"] for row in profile.rows_of("store::Shelf::stock"))
    assert len(kept) > 1500 and kept[-1000:] == list(range(1501, 2501))


def test_the_smallest_rows_are_merged_and_the_totals_stay():
    with obeying() as (order, server):
        order("k", 0, 17_000, 10, 3)
        order("k", 17_000, 100, 1000, 3)
        profile = fetch_within_limits(server, "/debug/pprof/heap")
        whole = server.profile("/debug/pprof/heap?full=1")
    assert totals(profile) == totals(whole) == [17_100, 270_000] * 2
    assert len(whole.rows) == 17_100 and whole.warnings == []
    assert sum(list(row.values.values()) == [1, 1000] * 2 for row in profile.rows) == 100
    assert len(profile.rows) > 12_000 and len(profile.rows_of(REST)) == 1
    (warning,) = profile.warnings
    assert REST in warning and "?full=1" in warning


def test_no_allocation_is_invented_or_lost_as_rows_change_rank():
    """The stacks are deep so that fewer rows reach the limit."""
    with obeying() as (order, server):
        scraper, seldom = Scraper(server), Scraper(server)
        order("k", 0, 100, 10, 100)
        assert scraper.scrape() == seldom.scrape() == {"numbered_site": 1000}
        order("k", 100, 13_000, 10, 100)
        order("l", 1, 100)
        assert sum(scraper.scrape().values()) == 130_001 and scraper.profile.lacks("latecomer")
        # Rows that were in the rest outgrow all that are listed.
        order("t", 12_000, 1000, 16, 100)
        order("k", 12_000, 1000, 5000, 100)
        assert sum(scraper.scrape().values()) == 5_016_000
        assert sum(row.values["inuse_space"] == 5000 for row in scraper.profile.rows) == 1000
        # This row is listed from now on, and its first block stays in the rest.
        for _ in range(2000):
            order("l", 1, 100)
        assert scraper.scrape() == {"latecomer": 2000}
        assert scraper.profile.counts("latecomer") == (2000, 2000, 2001, 2001)
        assert sum(seldom.scrape().values()) == 130_001 + 5_016_000 + 2000
        assert seldom.profile.total("alloc_space") == server.metrics()[
            "heapprof_allocated_bytes_total"]


def test_a_difference_keeps_its_largest_rows_whole():
    with obeying() as (order, server), ThreadPoolExecutor() as pool:
        order("l", 10)
        waiting = pool.submit(fetch_within_limits, server, "/debug/pprof/allocs?seconds=2")
        for _ in range(50):
            server.metrics()
        order("t", 0, 17_000, 10, 3)
        order("l", 1000)
        profile = waiting.result()
    assert totals(profile) == [17_001, 171_000, 1, 1000] and profile.rows_of(REST)
    assert profile.counts("latecomer") == (1, 1000, 1, 1000)


def test_a_stack_that_is_too_deep_loses_its_outermost_frames():
    with obeying(depth=1024) as (order, server):
        order("k", 0, 1, 10, 1005)
        order("k", 0, 1, 10, 1010)
        (row,) = fetch_within_limits(server, "/debug/pprof/heap?full=0").rows
        assert len(server.profile("/debug/pprof/heap?full").rows) == 2
    assert (row.frames[0].function, row.frames[-1].function) == ("numbered_site", "[truncated]")
    assert row.values["inuse_space"] == 20
