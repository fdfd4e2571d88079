#include "attach/loading.h"

#include "attach/injection.h"
#include "attach/patching.h"
#include "attach/safe_moment.h"
#include "attach/sandbox.h"
#include "base/clock.h"
#include "base/system.h"
#include "ledger/handover_format.h"
#include "support/error.h"
#include "support/temp.h"
#include "target/proc.h"
#include "target/room.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define STACK_DEPTH 128
#define FIRST_WAIT (10 * CLOCK_MILLISECOND)
#define LONGEST_WAIT CLOCK_SECOND
#define SHORTEST_REST (CLOCK_MILLISECOND / 10)

_Static_assert(CARGO_MOST_FILES <= INJECTION_MOST_FILES &&
                   sizeof(struct attach_request) <= INJECTION_MOST_DATA,
               "they are passed to the stub");

struct work {
    struct loading *loading;
    struct code_map code;
    struct pause pause;
    pid_t candidate; /* a thread to look at first, or 0 to pause them all at once */
    bool is_over;    /* they have all been paused */
    uint64_t main_thread;
};

static bool load_library(struct loading *loading, struct injection *injection) {
    struct subject *subject = loading->subject;
    const struct cargo *cargo = loading->cargo;
    const char *names[CARGO_MOST_FILES];
    int descriptors[CARGO_MOST_FILES];
    for (size_t i = 0; i < cargo->count; i++) {
        names[i] = temp_format("%s%s", i > 0 ? "heapprof-" : "", cargo->files[i].name);
    }
    if (!injection_begin(injection, names, cargo->count, descriptors)) {
        return false;
    }
    bool is_delivered = cargo_deliver(cargo, injection->loan.thread->id, descriptors);
    /* The loader remembers the path, so it has one that the program will never ask for. */
    const char *path = temp_format(ATTACH_DIRECTORY "/.//./%d", descriptors[0]);
    struct injected_call call = {is_delivered ? subject_find_in_libc(subject, "dlopen") : 0, path,
                                 strlen(path) + 1, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND,
                                 subject_find_in_libc(subject, "dlerror")};
    if (!injection_call(injection, &call) || !subject_read_note(subject)) {
        return false;
    }
    char message[256] = "";
    system_read_at(subject->memory, message, sizeof message - 1, call.sequel_result);
    return subject->note_address != 0 ||
           FAIL("it could not load the library: %s. Start it with heapprof run instead.",
                temp_printable(message));
}

static bool explain_beginning(struct loading *loading, int error) {
    loading->may_retry = error == EEXIST || error == EAGAIN;
    return error == ELIBBAD
               ? FAIL("this system's libunwind failed a test. Build heapprof against "
                      "the libunwind that it runs with.")
               : FAIL("the library could not get its memory there: %s.", strerror(error));
}

static bool begin_ledger(struct work *work, struct injection *injection) {
    struct loading *loading = work->loading;
    const struct hooks *hooks = loading->hooks;
    struct attach_request request = {-1,
                                     loading->sampling.rate,
                                     STACK_DEPTH,
                                     room_is_strict(),
                                     LEASE_MEMORY_CAP,
                                     LEASE_SHARED_SIZE,
                                     loading->sampling.python,
                                     hooks->room,
                                     work->main_thread,
                                     hooks->items[0].function};
    for (const struct hook *hook = hooks->items; hook < hooks->items + hooks->count; hook++) {
        request.originals[hook->shape] = hook_original(hook);
    }
    const char *name = temp_format(HANDOVER_LABEL "%d", getpid());
    if (!injection_begin(injection, &name, 1, &request.ledger)) {
        return false;
    }
    bool is_open = lease_open(loading->lease, injection->loan.thread->id, request.ledger);
    struct injected_call call = {is_open ? (uintptr_t)loading->subject->note.begin : 0, &request,
                                 sizeof request};
    if (!injection_call(injection, &call)) {
        return false;
    }
    loading->has_ledger = call.result == 0;
    return (loading->has_ledger || explain_beginning(loading, (int)-call.result)) &&
           subject_read_note(loading->subject);
}

/* In a child that another thread has forked, the first thread is on a stack of libc's. */
static uint64_t find_main_thread(const struct subject *subject) {
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, subject->pid, 0L, &registers) != 0) {
        return 0;
    }
    const struct region *home = still_region_at(&subject->map, registers.fs_base);
    return home && home == still_region_at(&subject->map, registers.rsp) ? 0 : registers.fs_base;
}

static bool pause_all(struct work *work) {
    return pause_begin(&work->pause) &&
           (subject_is_there(work->loading->subject) ||
            FAIL("it has gone on to another program meanwhile. Try again."));
}

/* A thread goes on with the call that it was making for a command that was killed. */
static bool is_as_surveyed(struct subject *subject) {
    uint64_t room = subject->note.room;
    uint32_t was_quiet = subject->note.is_quiet;
    return subject_read_note(subject) && subject->note.room == room &&
           subject->note.is_quiet == was_quiet;
}

static bool work_in_pause(struct work *work) {
    struct loading *loading = work->loading;
    struct subject *subject = loading->subject;
    struct injection injection = {subject, &work->pause};
    if (!pause_all(work)) {
        loading->may_retry = work->pause.has_straggler;
        return false;
    }
    const char *obstacle =
        safe_moment_find(&injection.loan, &work->pause, subject, &work->code, loading->attempt);
    if ((!obstacle || loading->attempt == 0) && !sandbox_check(&work->pause)) {
        return false;
    }
    if (obstacle) {
        loading->may_retry = true;
        return FAIL(
            "none of its threads came to a point where it could safely load a library. "
            "At the last try, %s. If that is not always so, try again. Otherwise start it with heapprof run.",
            obstacle);
    }
    work->main_thread = find_main_thread(subject);
    if (!is_as_surveyed(subject)) {
        loading->may_retry = true;
        return FAIL("it is still finishing the work of an earlier heapprof attach. Try again.");
    }
    if (!injection_open(&injection) ||
        (subject->note_address == 0 && !load_library(loading, &injection)) ||
        !begin_ledger(work, &injection)) {
        return false;
    }
    if (injection.others_left != 0) {
        loading->paused += injection.others_left - work->pause.start;
        if (!pause_all(work)) {
            return false;
        }
    }
    return patching_install(loading->hooks, subject, &work->pause);
}

static bool trace(void *context) {
    struct work *work = context;
    struct loading *loading = work->loading;
    work->is_over = work->candidate == 0 || (pause_begin_with(&work->pause, work->candidate) &&
                                             !safe_moment_find(&(struct loan){0}, &work->pause,
                                                               loading->subject, &work->code, 0));
    bool is_done = work->is_over && work_in_pause(work);
    pause_end(&work->pause);
    loading->paused += work->pause.length;
    loading->last_pause = work->pause.length;
    return is_done;
}

/* Returns 0 if no thread is running. */
static pid_t pick_running(pid_t pid, size_t turn) {
    pid_vector running = proc_running_threads(pid);
    pid_t thread = running.count > 0 ? running.items[turn % running.count] : 0;
    free(running.items);
    return thread;
}

/* Each pause starts some timeouts afresh, so it must not come often. Meanwhile only running threads
 * are stopped, one at a time. The first that is safe stays stopped until the others are. */
bool loading_run(struct loading *loading) {
    pid_t pid = loading->subject->pid;
    struct code_files files = {0};
    struct work work = {loading, {&files, loading->subject->map.pid}};
    if (code_map_read(&work.code) != 0) {
        loading->may_retry = true;
        return FAIL("its map of memory cannot be read.");
    }
    uint64_t wait = FIRST_WAIT * loading->attempt * loading->attempt * loading->attempt;
    uint64_t deadline = clock_monotonic() + (wait < LONGEST_WAIT ? wait : LONGEST_WAIT);
    bool is_done = false;
    for (size_t turn = 0; !work.is_over; turn++) {
        uint64_t start = clock_monotonic();
        work.pause = (struct pause){pid, .is_impatient = true};
        work.candidate = start < deadline ? pick_running(pid, turn) : 0;
        if (work.candidate != 0 || start >= deadline) {
            is_done = pause_run_tracer(trace, &work);
        }
        work.is_over |= start >= deadline;
        if (!work.is_over) {
            system_sleep(SHORTEST_REST + LOADING_REST_FOR_EACH_PAUSE * work.pause.length);
        }
    }
    code_map_clear(&work.code);
    code_map_free_files(&files);
    return is_done;
}
