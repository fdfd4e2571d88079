"""include/heapprof.h, with the library and without."""

import errno
import os
from pathlib import Path

import pytest
from support.build import FLAGS, LIBRARY, PROGRAMS, ROOT, program
from support.expected import CERTAIN, variances
from support.process import profile_of, run, run_plain
from support.profile import Profile


@pytest.mark.parametrize("compiler", ["gcc -fPIE -pie", "gcc -fno-pie -no-pie", "g++ -x c++",
                                      "clang", "clang++ -x c++"])
def test_calls_work_with_the_library_and_do_nothing_without(compiler):
    run_plain(*compiler.split(), *FLAGS, "-o", "api", PROGRAMS / "api.c", "-ldl")
    nosys = -errno.ENOSYS
    assert run_plain("./api", "every_call").stdout == f"0 {nosys} {nosys} {nosys} 0 clean\n"
    assert os.listdir() == ["api"]
    assert run("./api", "every_call").stdout == "1 0 0 0 524288 clean\n"
    assert Profile("named.pb.gz").facts["reason"] == "api"


@pytest.mark.parametrize("compiler", ["gcc -x c -std=c99", "clang -x c -std=c11",
                                      "g++ -x c++ -std=c++98", "clang++ -x c++ -std=c++20"])
def test_the_header_compiles_without_warnings(compiler):
    run_plain(*compiler.split(), "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only",
              f"-I{ROOT}/include", "-", stdin="#include <heapprof.h>\nint main(void) {return 0;}\n")


def test_a_program_may_link_the_library_instead_of_preloading_it():
    linked = program("api.c", "-Wl,--no-as-needed", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    run_plain(linked, "dump_to_each", "linked.pb.gz")
    assert Profile("linked.pb.gz").flat("inuse_space")["held"] == CERTAIN


def test_a_dump_to_a_path_writes_only_there_or_says_why_not():
    os.mkfifo("pipe")
    Path("file").touch()
    result = run(program("api.c"), "dump_to_each", "new/x.pb.gz", "file/x", "new", "pipe", "",
                 "last.pb.gz", at_exit=0)
    assert list(map(int, result.stdout.split())) == [
        0, -errno.ENOTDIR, -errno.EISDIR, -errno.EINVAL, -errno.ENOENT, 0]
    assert "cannot write file/x: Not a directory" in result.stderr
    assert sorted(map(str, Path().rglob("*"))) == ["file", "last.pb.gz", "new", "new/x.pb.gz",
                                                   "pipe"]
    assert Profile("last.pb.gz").losses == {"lost_dumps": 4}


def test_the_rate_can_change_and_pause():
    profile = profile_of(program("api.c"), "change_rate", seed=1)
    assert profile.period == 4096
    assert profile.counts("while_exact") == (2, 20, 1, 10)
    assert profile.lacks("while_paused")
    error = profile.flat("alloc_space")["while_sampled"] - 10**8
    assert error**2 < 25 * variances({1000: 100_000}, 4096)[1]
    assert {row.labels["rate"] for row in profile.rows_of("while_exact")} == {1}
    assert not any("rate" in row.labels for row in profile.rows_of("while_sampled"))


def test_other_threads_follow_a_change_of_rate():
    profile = profile_of(program("api.c"), "other_thread_follows", rate=0)
    assert profile.counts("while_exact") == (100, 1000, 100, 1000)
    assert profile.lacks("while_paused")


def test_stats_agree_with_the_profile():
    stats = list(map(int, run(program("api.c"), "stats", rate=1).stdout.split()))
    profile = Profile("same.pb.gz")
    assert stats == [profile.total(kind) for kind in list(profile.units)[:7]]
    assert stats[:5] == [2, 5300, 1, 300, 5000]


def test_pool_blocks_are_kept_apart_from_the_malloc_block_at_their_address():
    profile = profile_of(program("api.c"), "pool", rate=1)
    assert profile.counts("from_pool") == (100, 6400, 70, 4480)
    assert profile.counts("held") == (1, 6400, 1, 6400)
    assert profile.losses == {}
