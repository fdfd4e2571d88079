#include "runtime/startup.h"

#include "base/placement.h"
#include "base/text.h"
#include "bind/exports.h"
#include "bind/operator_symbols.h"
#include "dump/bypass.h"
#include "dump/lineage.h"
#include "dump/output.h"
#include "runtime/allocator_watch.h"
#include "runtime/disposition.h"
#include "runtime/gauge_watch.h"
#include "runtime/handover.h"
#include "runtime/layering.h"
#include "runtime/mapping_callers.h"
#include "runtime/python_objects.h"
#include "runtime/state_file.h"
#include "runtime/thread_watch.h"
#include "runtime/triggers.h"
#include "sample/attribution.h"
#include "sample/countdown.h"
#include "sample/process.h"
#include "sample/thread_name.h"
#include "unwind/unwind.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier): glibc's */

_Atomic enum startup_state startup_state;

static void *no_memory(size_t size) {
    (void)size;
    return NULL;
}

static void *no_zeroed_memory(size_t count, size_t size) {
    return no_memory(count * size);
}

static void *no_more_memory(void *block, size_t size) {
    (void)block;
    return no_memory(size);
}

static char *no_copy(const char *text) {
    (void)text;
    return NULL;
}

static char *no_partial_copy(const char *text, size_t limit) {
    (void)limit;
    return no_copy(text);
}

/* A block that is freed before start-up came from an allocator that the program called by another
 * name. */
static void start_and_free(void *block) {
    if (block && (startup_ensure(), next.free != start_and_free)) {
        next.free(block);
    }
}

struct next_functions next = {.malloc = no_memory,
                              .free = start_and_free,
                              .calloc = no_zeroed_memory,
                              .realloc = no_more_memory,
                              .strdup = no_copy,
                              .strndup = no_partial_copy};

static void advance(enum startup_state state) {
    /* Pairs with the acquire in startup_progress. */
    atomic_store_explicit(&startup_state, state, memory_order_release);
}

/* This avoids getenv, which bash replaces. Before libc's own start-up even `environ` is empty, and
 * the variables are found where the kernel put them: after the argument count and the arguments. */
static char *const *find_environment(void) {
    if (environ) {
        return environ;
    }
    const long *argument_count = __libc_stack_end;
    return (char *const *)(argument_count + 1) + *argument_count + 1;
}

static const char *begin_process(const struct ledger_identity *identity) {
    triggers_begin_process(identity);
    return handover_begin_process(identity) ? NULL : state_file_begin_process(identity);
}

static void start_unwinder(void) {
    struct next_functions real = next;
    next_isolate(&next);
    unwind_start(pthread_self());
    next = real;
    if (unwind_trouble()) {
        log_line(LOG_ERROR, "%s", unwind_trouble());
    }
}

static void start_profiling(void) {
    settings_read(find_environment());
    placement_start();
    uintptr_t allocator = (uintptr_t)next.malloc;
    next_redirect_symbols(&next);
    layering_guard(&next);
    if (settings.gauges) {
        gauge_watch_start(allocator);
    }
    bypass_start();
    start_unwinder();
    if (settings.python != PYTHON_OFF) {
        python_objects_set_mode(settings.python);
        python_start();
    }
    attribution_start(settings.depth, settings.rate == 1);
    output_start(settings.out, settings.keep);
    countdown_set_rate(settings.rate);
    process_start(&(struct process_options){.memory_cap = settings.max_memory,
                                            .seeded = settings.seeded,
                                            .seed = settings.seed,
                                            .on_begin = begin_process});
    thread_name_inherit(thread_name_number(process_state.identity.command));
    disposition_start(next.sigaction);
    lineage_start();
    if (mapping_callers_start()) {
        thread_watch_start();
    }
    allocator_watch_start(allocator);
}

/* A sanitizer's runtime allocates before its replacements of libc's functions can be called. */
static bool has_sanitizer(void) {
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        for (const char *letter = map->l_name; letter && *letter; letter++) {
            if (text_after_prefix(letter, "/libtsan.so") ||
                text_after_prefix(letter, "/libasan.so")) {
                return true;
            }
        }
    }
    return false;
}

static void decline(const char *reason) {
    log_start(LOG_ERROR);
    log_line(LOG_ERROR, "not profiling: %s", reason);
}

/* Finds what the wrappers forward to, and returns whether they may do more than that. */
static bool bind_wrappers(void) {
    if (has_sanitizer()) {
        next_resolve(&next);
        decline("the program is built with a sanitizer.");
        return false;
    }
    image_start();
    next_resolve(&next);
    bool too_late = next_libc_comes_first();
    if (too_late) {
        /* What follows takes our own image off the list. */
        operator_symbols_withdraw_unused();
    }
    /* If another malloc comes before ours, the first allocation did not reach us, and may have been
     * a dlopen's. */
    if (exports_find_ahead("malloc").address) {
        image_keep_only_certain();
    }
    if (too_late) {
        decline("the library was loaded after libc, as by dlopen, so no allocation reaches it. "
                "Start the program with heapprof run, or with the library in LD_PRELOAD.");
        return false;
    }
    operator_symbols_withdraw_unused();
    /* In a setuid program the settings are those of a user who may not write where it can. */
    return getauxval(AT_SECURE) == 0;
}

void startup_skip(void) {
    advance(STARTUP_DONE);
}

COLD bool startup_run(void) {
    enum startup_state expected = STARTUP_NOT_BEGUN;
    if (!atomic_compare_exchange_strong(&startup_state, &expected, STARTUP_BEGUN)) {
        return expected == STARTUP_DONE;
    }
    int saved_errno = errno;
    bool profiling = bind_wrappers();
    if (profiling) {
        start_profiling();
    }
    advance(profiling ? STARTUP_DONE : STARTUP_DECLINED);
    errno = saved_errno;
    return profiling;
}
