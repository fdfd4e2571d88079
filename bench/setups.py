"""The profilers that are compared, each beside its own allocator unprofiled."""

from measure import BUILD, Setup

LIBRARY = BUILD / "libheapprof.so"
# The other samplers write no profile unless they are asked to.
NO_DUMP = ("HEAPPROF_AT_EXIT=0", "HEAPPROF_SEED=1")


def preload(*libraries: object) -> str:
    return "LD_PRELOAD=" + ":".join(map(str, libraries))


GLIBC = Setup("glibc")
JEMALLOC = Setup("jemalloc", (preload("libjemalloc.so.2"),))
TCMALLOC = Setup("tcmalloc", (preload("libtcmalloc.so.4"),))

NOISE = Setup("glibc again (the noise)", (), GLIBC)
FLOOR = Setup("forwarding only (the floor)", (preload(BUILD / "bench" / "forward.so"),), GLIBC)
HEAPPROF = Setup("heapprof", (preload(LIBRARY), *NO_DUMP), GLIBC)
WITH_STATE = Setup("heapprof with a state file", (*HEAPPROF.variables, "HEAPPROF_STATE_DIR=state"),
                   GLIBC)
OVER_JEMALLOC = Setup("heapprof over jemalloc",
                      (preload(BUILD / "libheapprof-jemalloc.so", "libjemalloc.so.2"), *NO_DUMP),
                      JEMALLOC)
OVER_TCMALLOC = Setup("heapprof over tcmalloc", (preload(LIBRARY, "libtcmalloc.so.4"), *NO_DUMP),
                      TCMALLOC)
JEMALLOC_PROF = Setup("jemalloc's profiler",
                      (*JEMALLOC.variables, "MALLOC_CONF=prof:true,prof_accum:true"), JEMALLOC)
GPERFTOOLS = Setup("gperftools' sampler",
                   (*TCMALLOC.variables, "TCMALLOC_SAMPLE_PARAMETER=524288"), TCMALLOC)

FLOOR_WITH_LIBRARIES = Setup("forwarding only, with the libraries that heapprof loads",
                             (preload(BUILD / "bench" / "forward_with_libraries.so"),), GLIBC)

# Both of these write their profiles, and that is counted.
EXACT = Setup("heapprof, rate 1", (preload(LIBRARY), "HEAPPROF_RATE=1"), GLIBC)
HEAPTRACK = Setup("heaptrack", (), GLIBC, ("heaptrack", "-o", "heaptrack"))

SAMPLERS = [NOISE, FLOOR, HEAPPROF, OVER_JEMALLOC, JEMALLOC_PROF, OVER_TCMALLOC, GPERFTOOLS]


def with_bases(setups: list[Setup]) -> list[Setup]:
    """Each base comes just before the first setup that needs it."""
    return list(dict.fromkeys(each for setup in setups for each in (setup.base, setup) if each))
