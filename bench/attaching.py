"""What `attach` costs a process: its pauses, a pair while attached, and what remains afterwards."""

import contextlib
import signal
import subprocess
from collections.abc import Iterator
from functools import partial

from measure import BUILD, ROUNDS, alternate, print_table, scratch, summary
from setups import HEAPPROF

STATES = ["unprofiled", "preloaded", "attached", "detached", "after the command was killed"]


class Target:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def ask(self, question: str) -> float:
        assert self.process.stdin and self.process.stdout
        print(question, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


@contextlib.contextmanager
def target(threads: int = 0, variables: tuple[str, ...] = ()) -> Iterator[Target]:
    with subprocess.Popen(["env", *variables, BUILD / "bench" / "attached", str(threads)],
                          text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        running = Target(process)
        running.ask("gap")
        yield running


@contextlib.contextmanager
def attached(running: Target, ending: int = signal.SIGINT) -> Iterator[None]:
    with scratch() as directory, subprocess.Popen(
            [BUILD / "heapprof", "attach", str(running.process.pid)], cwd=directory, text=True,
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as command:
        assert command.stderr and "attached to" in command.stderr.readline()
        yield
        command.send_signal(ending)
        command.communicate()


def pauses(threads: int) -> list[float]:
    """Each is the longest gap that the process itself sees."""
    gaps = []
    with target(threads) as running:
        for _ in range(2):
            running.ask("gap")
            with attached(running):
                gaps.append(running.ask("gap"))
            gaps.append(running.ask("gap"))
    return [gaps[0], gaps[2], gaps[3]]


def cost(questions: list[str], state: str) -> list[float]:
    with contextlib.ExitStack() as stack:
        running = stack.enter_context(
            target(variables=HEAPPROF.variables if state == "preloaded" else ()))
        if state == "attached":
            stack.enter_context(attached(running))
        elif state in STATES[3:]:
            with attached(running, signal.SIGINT if state == "detached" else signal.SIGKILL):
                running.ask("time")
        answers = [running.ask(question) for question in questions]
    return answers


def main() -> None:
    gaps = alternate([0, 100, 1000], pauses, 3 * ROUNDS)
    print_table("The pause, in milliseconds", [
        ["Idle threads", "To attach", "To attach again", "To detach"],
        *([f"{threads:,}", *(summary(column, ".1f") for column in zip(*rounds))]
          for threads, rounds in gaps.items())])
    times = alternate(STATES, partial(cost, ["time"]), 3 * ROUNDS)
    counts = {state: cost(["instructions", "reallocs"], state) for state in STATES}
    print_table("Beside the same process unprofiled", [
        ["", "Time of a pair", "Instructions added to a pair", "to a realloc"],
        *([state, summary(own[0] / base[0] for own, base in zip(times[state], times[STATES[0]])),
           *(f"{own - base:+.1f}" for own, base in zip(counts[state], counts[STATES[0]]))]
          for state in STATES[1:])])


if __name__ == "__main__":
    main()
