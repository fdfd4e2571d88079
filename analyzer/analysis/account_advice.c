#include "analysis/account_advice.h"

#include "support/format.h"

#include <inttypes.h>

/* A remedy is given if it may return this share of the resident set, and this much at least. */
#define SMALLEST_SHARE 0.05
#define SMALLEST_GAIN (2 << 20)

struct advice {
    const struct account *account;
    remedy_vector remedies;
};

static const char *size_of(const struct advice *advice, enum figure figure) {
    return format_bytes((double)advice->account->figures[figure]);
}

static void offer(struct advice *advice, const char *name, enum figure gain, bool is_upper_bound,
                  const char *text) {
    const int64_t *figures = advice->account->figures;
    if (figures[gain] >= SMALLEST_GAIN &&
        (double)figures[gain] >= SMALLEST_SHARE * (double)figures[FIGURE_RESIDENT]) {
        VECTOR_PUSH(advice->remedies, {name, figures[gain], is_upper_bound, text});
    }
}

static void advise_on_glibc(struct advice *advice) {
    const int64_t *figures = advice->account->figures;
    offer(advice, "malloc_trim", FIGURE_TRIMMABLE, false,
          temp_format("Calling malloc_trim(0) would return %s. Call it after the work that frees "
                      "much, or from a timer.",
                      size_of(advice, FIGURE_TRIMMABLE)));
    offer(advice, "separate", FIGURE_PINNED, true,
          temp_format("Keeping the pinning blocks together would let malloc_trim return up to %s "
                      "more. Take them from a pool or an array of their own.",
                      size_of(advice, FIGURE_PINNED)));
    offer(
        advice, "arena_max", FIGURE_ARENA_SAVING, true,
        temp_format("MALLOC_ARENA_MAX=1 would save up to %s: the free heap is in %" PRId64
                    " arenas, and a thread uses only its own. It saves nothing if the threads need "
                    "their memory at the same time, and they will wait for each other more.",
                    size_of(advice, FIGURE_ARENA_SAVING), figures[FIGURE_ARENAS]));
    offer(advice, "mmap_threshold", FIGURE_THRESHOLD_SAVING, true,
          temp_format("MALLOC_MMAP_THRESHOLD_=131072 would save up to %s. glibc has raised that "
                      "threshold to %s, so it keeps large blocks when they are freed. Returning "
                      "them costs system calls and page faults.",
                      size_of(advice, FIGURE_THRESHOLD_SAVING),
                      size_of(advice, FIGURE_RAISED_THRESHOLD)));
}

static void advise_on_others(struct advice *advice) {
    static const struct {
        const char *allocator, *name, *remedy;
    } known[] = {
        {"jemalloc", "background_thread",
         "jemalloc returns free pages only while it is being called. "
         "MALLOC_CONF=background_thread:true has it do so in an idle process too"},
        {"tcmalloc", "release_free_memory",
         "tcmalloc returns free pages slowly. MallocExtension_ReleaseFreeMemory() does so at once"},
        {"mimalloc", "mi_collect",
         "mimalloc keeps free pages for a while. mi_collect(true) returns them at once"}};
    for (size_t i = 0; advice->account->allocator && i < COUNT_OF(known); i++) {
        if (strcmp(advice->account->allocator, known[i].allocator) == 0) {
            offer(advice, known[i].name, PART_HEAP_FREE, true,
                  temp_format("%s, which would save up to %s.", known[i].remedy,
                              size_of(advice, PART_HEAP_FREE)));
        }
    }
}

remedy_vector account_advice(const struct account *account) {
    struct advice advice = {account};
    offer(
        &advice, "join", FIGURE_JOIN_SAVING, false,
        temp_format("Joining or detaching the %" PRId64 " threads that have ended would return %s.",
                    account->figures[FIGURE_ENDED_THREADS], size_of(&advice, FIGURE_JOIN_SAVING)));
    advise_on_glibc(&advice);
    advise_on_others(&advice);
    return advice.remedies;
}
