"""What a scraper makes of successive profiles, which it subtracts row by row."""

import contextlib
import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from support.build import program
from support.command import heapprof
from support.expected import CERTAIN
from support.pprof import pprof
from support.process import run_plain, started, wait_until
from support.profile import Profile
from support.server import serving

CUMULATIVE = ["alloc_objects", "alloc_space"]


class Scraper:
    """Like Grafana Alloy, it knows a row by its addresses and labels, and remembers a row that is
    absent. Like Pyroscope, it takes no notice of a row that has fallen."""

    def __init__(self, server, path="/debug/pprof/allocs"):
        self.server, self.path, self.known = server, path, Counter()

    def scrape(self, sample_type="alloc_space"):
        """Returns what each innermost function has allocated since the last scrape."""
        self.profile = self.server.profile(self.path)
        now, changes = Counter(), Counter()
        for row in self.profile.rows:
            key = (*(frame.address for frame in row.frames), *sorted(row.labels.items()))
            for kind in CUMULATIVE:
                assert (kind, key) not in now
                now[kind, key] = row.values[kind]
            changes[row.frames[0].function] += max(
                0, row.values[sample_type] - self.known[sample_type, key])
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
