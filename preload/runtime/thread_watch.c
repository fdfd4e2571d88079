#include "runtime/thread_watch.h"

#include "runtime/triggers.h"
#include "sample/process.h"
#include "sample/space_calls.h"
#include "sample/thread_name.h"

/* glibc keeps the values of so many keys in a thread's descriptor, and allocates for the rest. */
#define INLINE_KEYS 32

struct thread_launch {
    struct thread_task task;
    struct space_change change;
    uint64_t ledger_serial;
    uint8_t name; /* its creator's, which the kernel gives it too */
};

/* While a thread starts, its launch may have the only pointer to its argument. */
static const struct slot_shape LAUNCHES = {sizeof(struct thread_launch), SLOT_POOL_CHUNKS, true};
static struct slot_pool launches;

/* These are set before any thread is started through us. */
static enum { NOT_WATCHING, WITHOUT_KEY, WATCHING } state;
static pthread_key_t end_key;

static void report_end(void *argument) {
    (void)argument;
    space_calls_follow(&(struct space_change){.kind = CHANGE_END, .start = pthread_self()});
}

/* We take the last of the inline keys. The program's then have the numbers that they would have
 * without us, and one that uses key 0 by mistake does not find our value there. */
void thread_watch_start(void) {
    pthread_key_t keys[INLINE_KEYS];
    size_t count = 0;
    for (pthread_key_t key; count < INLINE_KEYS && pthread_key_create(&key, report_end) == 0;) {
        if (key >= INLINE_KEYS) {
            pthread_key_delete(key);
            break;
        }
        end_key = keys[count++] = key;
    }
    for (size_t i = 0; i + 1 < count; i++) {
        pthread_key_delete(keys[i]);
    }
    state = count > 0 ? WATCHING : WITHOUT_KEY;
}

/* Returns false if the program supplies the stack, which is then counted where it was allocated. */
static bool read_attributes(const pthread_attr_t *attributes, struct space_change *change) {
    void *lowest = NULL;
    size_t size = 0;
    pthread_attr_getstack(attributes, &lowest, &size);
    /* glibc keeps the top of the stack, which is 0 if none was given. */
    if (lowest && (uintptr_t)lowest + size != 0) {
        return false;
    }
    int detach_state = PTHREAD_CREATE_JOINABLE;
    pthread_attr_getdetachstate(attributes, &detach_state);
    change->traits = detach_state == PTHREAD_CREATE_DETACHED ? TRAIT_DETACHED : 0;
    /* Unlike the call above, this one gives the default where no size was set. */
    pthread_attr_getstacksize(attributes, &size);
    change->size = size;
    return true;
}

static bool describe(const pthread_attr_t *attributes, struct space_change *change) {
    if (attributes) {
        return read_attributes(attributes, change);
    }
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    bool is_counted = read_attributes(&defaults, change);
    pthread_attr_destroy(&defaults);
    return is_counted;
}

struct thread_launch *thread_watch_prepare(const pthread_attr_t *attributes,
                                           struct thread_task task,
                                           const struct unwind_registers *caller) {
    struct space_change change = {CHANGE_CREATE};
    if (state == NOT_WATCHING || process_rate() == 0 || !describe(attributes, &change)) {
        return NULL;
    }
    struct thread_launch *launch = state == WATCHING ? slot_pool_take(&launches, &LAUNCHES) : NULL;
    if (!launch) {
        process_count_loss(LEDGER_LOST_MAPPINGS);
        return NULL;
    }
    struct call_origin origin = space_calls_find_origin(caller);
    if (!space_calls_record(&change, origin)) {
        slot_pool_give(&launches, launch);
        return NULL;
    }
    triggers_after_sample(change.time);
    *launch = (struct thread_launch){task, change, origin.ledger_serial, thread_name_own()};
    return launch;
}

static void finish(struct thread_launch *launch, enum change_kind kind) {
    launch->change.kind = kind;
    space_calls_continue(&launch->change, launch->ledger_serial);
    /* A pointer that stayed here would hide a leak from a scan. */
    launch->task.argument = NULL;
    slot_pool_give(&launches, launch);
}

void thread_watch_abandon(struct thread_launch *launch) {
    finish(launch, CHANGE_FAIL_TO_CREATE);
}

/* This has a frame of its own, so that its callers need none and can end in a jump. */
static NOINLINE struct thread_task begin(struct thread_launch *launch) {
    struct thread_task task = launch->task;
    /* Any value but NULL has the destructor run. This one keeps the argument reachable for as long
     * as the thread runs, as glibc's copy of it would have. */
    pthread_setspecific(end_key, task.argument ? task.argument : &end_key);
    thread_name_inherit(launch->name);
    launch->change.start = pthread_self();
    finish(launch, CHANGE_BEGIN);
    return task;
}

void *thread_watch_run_posix(void *launch) {
    struct thread_task task = begin(launch);
    return task.routine.posix(task.argument);
}

int thread_watch_run_iso(void *launch) {
    struct thread_task task = begin(launch);
    return task.routine.iso(task.argument);
}

void thread_watch_detach(pthread_t thread) {
    /* The id may be anything, and libc is yet to judge it. */
    if (state == WATCHING && thread + 1 != 0) {
        space_calls_follow(&(struct space_change){
            .kind = CHANGE_DETACH, .start = thread, .last_ticket = changes_last_ticket()});
    }
}

void thread_watch_join(pthread_t thread, uint64_t last_ticket) {
    if (state == WATCHING) {
        space_calls_follow(&(struct space_change){
            .kind = CHANGE_JOIN, .start = thread, .last_ticket = last_ticket});
    }
}
