"""Threads, mappings, forks, libraries and signals at once. `make soak` runs it for ten minutes."""

import os

from support.build import program
from support.expected import check_estimate
from support.hazard import plugin
from support.process import numbered_dumps, run
from support.profile import Profile
from support.space import mapped

SECONDS = int(os.environ.get("SOAK_SECONDS", 4))


def test_the_live_set_stays_right_and_the_profilers_memory_flat(rate):
    result = run(program("soak.c"), "soak", SECONDS, plugin("leak_a"), plugin("leak_b"), rate=rate,
                 keep=3, at_exit=0, max_memory="64M", time_limit=SECONDS + 120)
    assert result.stderr == ""
    halfway, end, made, left, left_mapped, *activity = map(int, result.stdout.split())
    print(f"{made} blocks; threads, forks, loads, signals: {activity}; memory {halfway}, {end}")
    assert min(activity) > 10
    assert len(numbered_dumps(result.pid)) == 3

    profile = Profile("end.pb.gz")
    assert profile.losses == {} and profile.warnings == []
    # Every thread has been joined, so the mappings are all that is left.
    assert mapped(profile) == {"mapped_and_passed": left_mapped}
    for site in ["pass_blocks", "numbered_site"]:
        # On a slow machine, sampling may miss all of these small blocks.
        assert (rate > 1 and profile.lacks(site)) or profile.flat("inuse_space")[site] == 0
    if rate == 1:
        for kind, truth in {"alloc_objects": made, "inuse_objects": left}.items():
            assert sum(profile.flat(kind)[site] for site in ["passed", "leak_a", "leak_b"]) == truth
    else:
        check_estimate(profile, "passed", {3000: made - activity[2]})
    # A short run may still meet new call sites in its second half. Any run may then have more
    # samples in progress at once than before, and each of those takes a workspace.
    new_workspaces = 4 * (40 << 10) if rate == 1 else 0
    assert end <= halfway + new_workspaces + (1 << 20 if SECONDS < 60 else 64 << 10)
