"""No block that a real program holds is called unreachable."""

import os

import pytest
from support.build import LIBRARY_BUILD, ROOT
from support.command import answer, heapprof
from support.process import run_plain, started, wait_until

full = pytest.mark.full

# Each is a command, and input that makes it build something, print "done" and wait.
PROGRAMS = {
    "python3": (["/usr/bin/python3", "-qui"],
                "import asyncio, decimal, json, re, sqlite3, ssl, threading\n"
                "kept = [{str(i): [i] * 100} for i in range(5000)]\n"
                "threading.Thread(target=threading.Event().wait).start(); print('done')\n"),
    "lua": (["lua5.4", "-e", "t = {} for i = 1, 20000 do t[i] = {i, 'x' .. i, function() return i "
             "end} end print('done') io.flush() io.read()"], ""),
    "perl": (["perl", "-e", "use POSIX; $| = 1; my %h = map { $_ => [1 .. 9, qr/x$_/] } 1 .. 3000;"
              'print "done\\n"; <STDIN>'], ""),
    "bash": (["bash"],
             "declare -A a; for i in {1..3000}; do a[k$i]=v$i; done\necho $(echo done)\n"),
    "sqlite3": (["sqlite3"], "create table t(a, b); create index i on t(b);\n"
                "insert into t select value, randomblob(50) from generate_series(1, 50000);\n"
                "select 'done';\n"),
    "git": (["git", "cat-file", "--batch-check=done %(objectsize)"], "HEAD\n"),
    "node": (["node", "-e", "kept = Array.from({length: 20000}, (_, i) => [Buffer.alloc(99), i]);"
              "require('zlib').gzipSync('x'); console.log('done'); process.stdin.resume()"], ""),
    "rust": (["./shelves"], ""),
}

RUST = """
use std::collections::{BTreeMap, HashMap};
use std::sync::{mpsc, Arc};
fn main() {
    let hashed: HashMap<_, _> = (0..9000).map(|i| (i.to_string(), vec![i; 9])).collect();
    let sorted: BTreeMap<_, _> = (0..9000).map(|i| (i, Arc::new(format!("{i}")))).collect();
    let (sender, receiver) = mpsc::channel::<Box<[u8]>>();
    (0..500).for_each(|i| sender.send(vec![0; i].into()).unwrap());
    std::thread::spawn(move || { std::thread::park(); drop(receiver) });
    println!("done");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    println!("{} {}", hashed.len(), sorted.len());
}
"""


def prepare(name):
    if name == "rust":
        run_plain("rustc", "--edition=2021", "-O", "-o", "shelves", "-", stdin=RUST)
    if name == "git":
        run_plain("sh", "-ec", f"git init -q .; cp -r {ROOT}/docs .; git add .; "
                  "git -c user.name=test -c user.email=test@localhost commit -qm docs; git gc -q")


def check_nothing_is_lost(pid):
    result = answer("scan", pid)
    lost = [site["stack"] for site in result["sites"] if site["unreachable_objects"]]
    assert (result["scan"], result["unreachable_objects"], lost) == ("complete", 0, [])
    assert result["heap_objects"] > 50


@pytest.mark.parametrize("name", [pytest.param(name, marks=full) if name == "node" else name
                                  for name in PROGRAMS])
def test_a_real_program_has_lost_nothing(name):
    prepare(name)
    command, script = PROGRAMS[name]
    for options in {"rate": 1}, {"preload": ()}:
        with started(*command, **options) as process:
            print(script, end="", file=process.stdin, flush=True)
            assert process.stdout.readline().startswith("done")
            check_nothing_is_lost(process.pid)


def test_redis_has_lost_nothing():
    with started("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "", rate=1,
                 preload=[LIBRARY_BUILD / "libheapprof-jemalloc.so"]) as server:
        wait_until(lambda: os.path.exists("socket"))
        run_plain("redis-benchmark", "-s", "socket", "-t", "set,hset,zadd,lpush,sadd", "-n", 5000,
                  "-r", 3000, "-P", 20, "-q")
        check_nothing_is_lost(server.pid)


@full
def test_a_jvm_gets_a_warning():
    with open("Wait.java", "w") as source:
        source.write("class Wait { public static void main(String[] words) throws Exception {"
                     'System.out.println("done"); System.in.read(); } }')
    with started("java", "Wait.java") as process:
        process.stdout.readline()
        assert "a JVM, which hides some pointers" in heapprof("scan", process.pid).stderr
