"""Usage: hazards.py NAME. Each does something to the interpreter that could trip a reader."""

import os
import signal
import sys
import threading

import extension


def daemon_threads():
    for _ in range(3):
        started = threading.Event()
        threading.Thread(target=lambda: extension.churn_for_ever(started.set), daemon=True).start()
        started.wait()


def forks():
    def busy():
        while not done:
            [str(i) for i in range(100)]
    done = False
    thread = threading.Thread(target=busy)
    thread.start()
    for _ in range(5):
        if (child := os.fork()) == 0:
            extension.forget(7_000_000)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    done = True
    thread.join()


def subinterpreters():
    module = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")

    def run():
        number = module.create()
        assert not module.run_string(number, "kept = [str(i) * 50 for i in range(3000)]")
        module.destroy(number)
    run()
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()


def greenlets():
    import greenlet

    def hop(depth):
        if depth:
            return extension.call_back(lambda: hop(depth - 1))
        for _ in range(20):
            extension.forget(3000)
            main.switch()
    main = greenlet.getcurrent()
    others = [greenlet.greenlet(lambda depth=depth: hop(depth)) for depth in range(5)]
    while any(not each.dead for each in others):
        for each in others:
            each.switch()


def short_lived_code():
    for i in range(1000):
        names = {"forget": extension.forget}
        exec(compile("\n" * (i % 7) + f"def f{i % 5}():" + "\n" * (i % 3 + 1)
                     + f" forget({10_000 + i})", f"file{i % 11}.py", "exec"), names)
        names.pop(f"f{i % 5}")()


def tracing():
    import tracemalloc
    early = [str(i) * 20 for i in range(20_000)]
    for _ in range(3):
        tracemalloc.start()
        during = [str(i) * 20 for i in range(2000)]
        assert tracemalloc.get_traced_memory()[0] > 200_000
        tracemalloc.stop()
    late = [str(i) * 21 for i in range(20_000)]
    del early, during
    os._exit(len(late) != 20_000)


def signals():
    def recurse(depth):
        return sum(map(recurse, [depth - 1])) if depth else 0
    extension.map_on_alarm()
    signal.setitimer(signal.ITIMER_REAL, 0.0001, 0.0001)
    for _ in range(3000):
        recurse(10)
    signal.setitimer(signal.ITIMER_REAL, 0)


def deep():
    def recurse(depth):
        return recurse(depth - 1) if depth else extension.forget(7_000_000)
    sys.setrecursionlimit(5000)
    recurse(3000)


globals()[sys.argv[1]]()
