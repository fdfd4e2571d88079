"""Command-line programs and language runtimes give the same results when profiled."""

import os
import signal
from pathlib import Path

import pytest
from support.build import GO_CACHE, ROOT
from support.compat import check_profiles
from support.hazard import compare
from support.process import dump_by_signal, run_plain, started

SOURCES = Path(__file__).parent / "sources"
full = pytest.mark.full


def same(*command, **options):
    result, messages = compare(*command, **options)
    assert messages == [] and result.stdout
    return result.stdout


def test_bash_pipelines(rate):
    same("bash", "-c", """
        set -eo pipefail
        words=($(seq 30000 | awk '{ print $1 * 7919 % 10007 }' | sort -n | uniq))
        diff <(printf '%s\\n' "${words[@]}") <(seq 0 10006) && echo equal
        (trap 'echo trapped' USR2; kill -USR2 $BASHPID; yes | head -3 || true) | gzip | zcat
        """, rate=rate)
    check_profiles("execute_command")


def test_git(rate):
    identity = {f"GIT_{who}_{what}": value for who in ["AUTHOR", "COMMITTER"] for what, value in
                {"NAME": "test", "EMAIL": "test@example.org", "DATE": "2020-01-01T00:00Z"}.items()}
    same("sh", "-ec", """
        git init -q -b main repository && cd repository
        for i in 1 2 3 4; do seq $i 200000 > numbers; git add .; git commit -qm $i; done
        git gc -q --aggressive && git clone -q --no-local . ../copy && git -C ../copy fsck
        git log --format=%H --stat
        """, rate=rate, env={**identity, "GIT_CONFIG_GLOBAL": "/dev/null"}, out=Path.cwd())
    check_profiles("deflateInit")


def test_parallel_make_with_gcc(rate):
    rules = "all: text.o log.o arena.o quantity.o\n\tcat $^ | sha256sum"
    same("make", "-s", "-j4", "-f", "-", f"VPATH={ROOT}/preload/base", "CC=gcc",
         f"CFLAGS=-O2 -D_GNU_SOURCE -I{ROOT}/preload", stdin=rules, rate=rate)
    assert "cc1" in {profile.facts["command"] for profile in check_profiles("xmalloc")}


def test_perl(rate):
    same("perl", "-MPOSIX", "-Mthreads", "-e", """
        sub work { my %h; $h{$_} = [($_) x 3] for 1 .. 50000; scalar keys %h }
        print join(" ", map { $_->join } map { threads->create(\\&work) } 1 .. 2), "\\n";
        if (!fork) { work(); POSIX::_exit(3) } wait; print $? >> 8, "\\n";
        """, rate=rate)
    check_profiles("Perl_runops_standard")


@pytest.mark.long
def test_python_with_threads_processes_and_extensions(rate):
    """With Python's frames, exact profiles have too many rows to be read here quickly."""
    same("/usr/bin/python3", "-B", SOURCES / "workers.py",
         env={"PYTHONMALLOC": "malloc"}, rate=rate, python="off" if rate == 1 else "frames")
    assert len(check_profiles("_PyEval_EvalFrameDefault", "sqlite3_step", "deflateInit")) >= 5


def test_sqlite(rate):
    same("sqlite3", "data.db", rate=rate, stdin="""
        create table t(a primary key, b); create virtual table words using fts5(b);
        insert into t select value, hex(value * value) from generate_series(1, 50000);
        insert into words select b from t;
        select count(*), length(group_concat(b)) from words where words match '31*';
        pragma integrity_check;
        """)
    check_profiles("sqlite3VdbeExec")


def test_clang(rate):
    same("clang++", "-O1", "-S", "-o", "-", "-x", "c++", "-", rate=rate,
         stdin="#include <map>\nint f(std::map<int, int> &m) { return m[3]; }")
    check_profiles("ParseAST", "llvm")


@full
def test_rust(rate):
    run_plain("/usr/bin/rustc", "-O", "-o", "hoard", SOURCES / "hoard.rs")
    assert same(Path.cwd() / "hoard", rate=rate) == "800 true\n"
    (profile,) = check_profiles("5hoard5hoard")
    hoarded = sum(size for name, size in profile.cum("alloc_space").items()
                  if "hoard5hoard" in name)
    assert hoarded == pytest.approx(80_000_000, rel=0.4)


def test_go_with_cgo(rate):
    run_plain("go", "build", "-o", "hoard", SOURCES / "hoard.go",
              env={"GOCACHE": str(GO_CACHE), "GOFLAGS": "-buildvcs=false"})
    same(Path.cwd() / "hoard", rate=rate, growth="40M")
    profiles = check_profiles("hoard_in_c", generated_code=True)
    assert {profile.facts["reason"] for profile in profiles} == {"growth"}
    assert profiles[-1].flat("inuse_space")["hoard_in_c"] > 70 << 20


@full
def test_node(rate):
    same("node", "-e", """
        const {Worker} = require("worker_threads"), zlib = require("zlib");
        const kept = Array.from({length: 1000}, (_, i) => Buffer.alloc(100000, i));
        let sum = 0; for (let i = 0; i < 300000; i++) sum += JSON.stringify({i}).length;
        console.log(sum, zlib.gzipSync(kept[7]).length,
                    require("child_process").execSync("echo child").toString());
        new Worker("console.log(6 * 7)", {eval: true});
        """, rate=rate)
    check_profiles("ArrayBuffer", generated_code=True)


@full
def test_java_with_the_signal_moved(rate):
    os.mkdir("classes")
    run_plain("javac", "-d", "classes", SOURCES / "Hoard.java")
    command = ["java", "-Xmx256m", "-cp", "classes", "Hoard"]
    with started(*command, rate=rate, signal="RTMIN+3") as process:
        first_line = process.stdout.readline()
        profile = dump_by_signal(process.pid, signal.SIGRTMIN + 3)
        rest, errors = process.communicate(timeout=60)
    assert (process.returncode, first_line + rest, errors) == (0, run_plain(*command).stdout, "")
    assert profile.cum("inuse_space")["[generated code]"] == pytest.approx(10**8, rel=0.4)
    check_profiles("JavaMain", generated_code=True)
