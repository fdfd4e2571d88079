#include "runtime/gauge_watch.h"

#include "base/frame.h"
#include "bind/allocators.h"
#include "bind/exports.h"
#include "ledger/gauge_record.h"
#include "sample/busy.h"
#include "sample/process.h"
#include "unwind/registry.h"
#include "unwind/stack_memory.h"

#include <errno.h>
#include <pthread.h>

#define NEVER UINT64_MAX
#define USUAL_WAIT CLOCK_SECOND
/* How often a sample looks whether to ask, which may cost a walk of the stack. */
#define SHORT_WAIT (10 * CLOCK_MILLISECOND)
/* A process may load its data within a second and then be idle for good. So the usual wait ends
 * early if the live heap has changed by this share, and by more than sampling's usual error. */
#define CHANGE_ONE_IN 16
#define LEAST_CHANGE (UINT64_C(8) << 20)
/* Asking takes no more than one part in this many of one thread's time. */
#define WAIT_FOR_TIME_SPENT 200
/* A process that was stopped as it asked has its gauges again after this long. */
#define LONGEST_WAIT (60 * CLOCK_SECOND)
/* jemalloc puts a word on the stack for each arena, of which it allows 4,096. */
#define STACK_ROOM ((uintptr_t)48 << 10)
/* A thread's descriptor is larger than this on both processors. */
#define DESCRIPTOR_WORDS 220

typedef int jemalloc_function(const char *name, void *old, size_t *old_size, void *new,
                              size_t new_size);
typedef int tcmalloc_function(const char *name, size_t *value);

/* The thread that has set this to NEVER is the one that asks, and owns the next two. All access
 * here is sequentially consistent, since it is rare. */
_Atomic uint64_t gauge_watch_due = NEVER;
static struct last_stack stack;
static struct { uint64_t expiry, live_bytes; } last_reading;
static _Atomic uint32_t forks_in_progress;
/* A child that was made without fork handlers is of another generation. In it, the locks of the
 * threads that were left behind are held for ever. */
static _Atomic uint32_t ready_generation;

/* These are written once, at start-up. */
static struct image *allocator;
static enum gauge_source source;
static void *function;

void gauge_watch_start(uintptr_t next_malloc) {
    allocator = image_find_permanent(next_malloc);
    enum allocator kind = allocator ? allocators_identify(allocator) : ALLOCATOR_UNKNOWN;
    if (kind == ALLOCATOR_JEMALLOC || kind == ALLOCATOR_TCMALLOC) {
        source = kind == ALLOCATOR_JEMALLOC ? GAUGE_SOURCE_JEMALLOC : GAUGE_SOURCE_TCMALLOC;
        function = exports_find_in(allocator, gauge_sources_function(source));
    }
}

void gauge_watch_begin_process(void) {
    if (function) {
        /* A thread that a fork has left behind may have been changing the stack. */
        if (atomic_load(&gauge_watch_due) == NEVER) {
            stack = (struct last_stack){0};
        }
        last_reading.expiry = 0;
        atomic_store(&forks_in_progress, 0);
        atomic_store(&ready_generation, process_generation());
        atomic_store(&gauge_watch_due, 0);
    }
}

void gauge_watch_begin_late(void) {
    /* A thread may still be asking for the last attachment, and then it sets the next time. */
    bool is_new_process = atomic_load(&ready_generation) != process_generation();
    uint64_t due = atomic_load(&gauge_watch_due);
    if (is_new_process) {
        gauge_watch_begin_process();
        due = 0;
    }
    if (function && due != NEVER) {
        atomic_compare_exchange_strong(&gauge_watch_due, &due, clock_monotonic() + USUAL_WAIT);
    }
}

void gauge_watch_before_fork(void) {
    atomic_fetch_add(&forks_in_progress, 1);
}

void gauge_watch_after_fork_in_parent(void) {
    atomic_fetch_sub(&forks_in_progress, 1);
}

/* Returns whether the whole stack could be seen, with no signal's frame and none of the allocator.
 * Signals and the end of a stack that could not be followed are markers. */
static bool is_outside_allocator(const struct unwind_registers *caller) {
    const struct module *module = registry_identify(allocator);
    void *room = stack.depth == 0 ? system_map(last_stack_room(FRAME_MAX_DEPTH)) : NULL;
    if (room) {
        last_stack_start(&stack, FRAME_MAX_DEPTH, room);
    }
    if (!module || stack.depth == 0) {
        return false;
    }
    unwind_stack(&stack, caller, UNWIND_SELDOM);
    const uint64_t *frames = last_stack_frames(&stack);
    for (uint32_t i = 0; i < stack.frame_count; i++) {
        if (frame_module(frames[i]) == FRAME_MARKER_MODULE ||
            frame_module(frames[i]) == module->id) {
            return false;
        }
    }
    return !stack.is_cut;
}

/* Returns the lowest address of this thread's stack, or UINTPTR_MAX if that is not known. glibc
 * keeps it and the size side by side in the descriptor, at the stack's top. Asking would take a
 * lock. */
static uintptr_t find_stack_bottom(uintptr_t sp) {
    uintptr_t self = pthread_self();
    if (own_stack.top - self > SYSTEM_SMALLEST_PAGE) {
        /* The main thread's descriptor is elsewhere, and its stack has a gap under it. */
        return 0;
    }
    const uintptr_t *words = (const uintptr_t *)self;
    uintptr_t highest = 0;
    /* Other words may fit by chance. The highest bottom leaves the least room, so it is safe. */
    for (size_t i = 0; i + 1 < DESCRIPTOR_WORDS; i++) {
        uintptr_t bottom = words[i];
        uintptr_t size = words[i + 1];
        if (size < bottom && bottom <= sp && bottom + size - self <= SYSTEM_LARGEST_PAGE) {
            highest = bottom > highest ? bottom : highest;
        }
    }
    return highest != 0 ? highest : UINTPTR_MAX;
}

/* Nothing shows where the stack of a fiber ends, and it may lie within that of its thread. */
static bool has_stack_room(uintptr_t sp) {
    bool has_room = stack_memory_own_height(sp) != 0 && !own_stack.has_fibers &&
                    find_stack_bottom(sp) <= sp - STACK_ROOM;
    /* The stack's size includes its guard pages, and a ulimit bounds the main one. */
    for (uintptr_t below = SYSTEM_SMALLEST_PAGE; has_room && below <= STACK_ROOM;
         below += SYSTEM_SMALLEST_PAGE) {
        has_room = system_is_readable(sp - below);
    }
    return has_room;
}

static uint64_t query(void *context, const char *name, bool is_written) {
    (void)context;
    size_t value = 0;
    size_t size = sizeof value;
    bool is_answered =
        source == GAUGE_SOURCE_JEMALLOC
            ? ((jemalloc_function *)function)(name, &value, &size, is_written ? &value : NULL,
                                              is_written ? size : 0) == 0
            : ((tcmalloc_function *)function)(name, &value) != 0;
    return is_answered ? value : GAUGE_ABSENT;
}

/* Neither allocator calls malloc to answer. So sampling stays on meanwhile, and misses no block of
 * a signal handler's. */
static NOINLINE void take_reading(void) {
    int saved_errno = errno;
    uint64_t time = clock_calendar();
    uint64_t bytes[GAUGE_COUNT];
    if (gauge_sources_read(source, query, NULL, bytes)) {
        busy_begin();
        struct ledger *ledger = process_ledger();
        if (ledger) {
            gauge_record_write(ledger, time, bytes);
        }
        busy_end();
    }
    errno = saved_errno;
}

/* This is rough, as peak.h explains, but it takes only one load. */
static uint64_t live_bytes(void) {
    busy_begin();
    const struct ledger *ledger = process_ledger();
    uint64_t bytes = ledger ? atomic_load(&ledger_header(ledger)->charged_bytes) : 0;
    busy_end();
    return bytes;
}

static bool is_stale(uint64_t now, uint64_t live) {
    uint64_t before = last_reading.live_bytes;
    uint64_t change = live > before ? live - before : before - live;
    return now >= last_reading.expiry ||
           (change >= LEAST_CHANGE && change >= before / CHANGE_ONE_IN);
}

static bool is_safe_to_ask(const struct unwind_registers *caller) {
    return atomic_load(&forks_in_progress) == 0 &&
           atomic_load(&ready_generation) == process_generation() && is_outside_allocator(caller) &&
           has_stack_room(caller->sp);
}

COLD void gauge_watch_ask(uint64_t now, const struct unwind_registers *caller) {
    uint64_t due = atomic_load(&gauge_watch_due);
    if (now < due || !atomic_compare_exchange_strong(&gauge_watch_due, &due, NEVER)) {
        return;
    }
    uint64_t wait = SHORT_WAIT;
    uint64_t live = live_bytes();
    if (is_stale(now, live) && is_safe_to_ask(caller)) {
        uint64_t start = clock_monotonic();
        take_reading();
        now = clock_monotonic();
        wait = (now - start) * WAIT_FOR_TIME_SPENT;
        wait = wait < SHORT_WAIT ? SHORT_WAIT : wait > LONGEST_WAIT ? LONGEST_WAIT : wait;
        last_reading.expiry = now + USUAL_WAIT;
        last_reading.live_bytes = live;
    }
    atomic_store(&gauge_watch_due, now + wait);
}
