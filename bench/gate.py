"""The time of `heapprof run --leak-check`, beside valgrind's and LeakSanitizer's."""

import statistics
import subprocess

from measure import BUILD, ROUNDS, Setup, Workload, alternate, print_table, ratios, run, summary
from workloads import LUA, PYTHON, SQLITE

# valgrind takes up to minutes for each.
MOST_ROUNDS = 3
TARGET = 5

LIBLSAN = subprocess.check_output(["gcc", "-print-file-name=liblsan.so"], text=True).strip()
# A leak must not end the measurement. A process that the gate cannot check does.
GATE_WORDS = (str(BUILD / "heapprof"), "run", "--leak-check", "--error-exitcode", "0")
PLAIN = Setup("unchecked")
GATE = Setup("heapprof", wrapper=(*GATE_WORDS, "--"))
SAMPLED_GATE = Setup("heapprof --rate 512K", wrapper=(*GATE_WORDS, "--rate", "512K", "--"))
VALGRIND = Setup("valgrind", wrapper=("valgrind", "--leak-check=full", "--undef-value-errors=no"))
# Its usual unwinder needs frame pointers, which these programs lack, so its stacks are cut short.
# Older versions cannot start in the address space that newer kernels randomise.
# Preloaded alone it crashes sqlite3. It does not if libstdc++, which allocates early, starts it.
LSAN = Setup("LeakSanitizer", wrapper=("setarch", "-R", "env", "LSAN_OPTIONS=exitcode=0",
                                       f"LD_PRELOAD={LIBLSAN}:libstdc++.so.6"))
CHECKERS = [GATE, SAMPLED_GATE, VALGRIND, LSAN]


def row(workload: Workload) -> list[str]:
    usages = alternate([PLAIN, *CHECKERS], lambda setup: run(workload, setup),
                       min(ROUNDS, MOST_ROUNDS))
    lead = statistics.median(ratios(usages[VALGRIND], usages[GATE], "wall"))
    return [workload.name, f"{statistics.median(usage.wall for usage in usages[PLAIN]):.2f} s",
            *(summary(ratios(usages[setup], usages[PLAIN], "wall"), ".1f") for setup in CHECKERS),
            f"{lead:.1f}" + ("" if lead >= TARGET else f", below the target of {TARGET}")]


if __name__ == "__main__":
    print_table("Time by the clock under a leak check, as a multiple of the time without", [
        ["Program", "Unchecked", *(setup.name for setup in CHECKERS), "valgrind over heapprof"],
        *map(row, [PYTHON, LUA, SQLITE])])
