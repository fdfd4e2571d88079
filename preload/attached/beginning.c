/* The start-up of libheapprof-attach.so, and the beginning of each attachment. It runs on a thread
 * that the command has borrowed, with signals blocked. It installs no handler and writes no file.
 */
#include "attached/wrappers.h"
#include "base/clock.h"
#include "base/placement.h"
#include "base/sharing.h"
#include "base/text.h"
#include "dump/bypass.h"
#include "ledger/resident_log.h"
#include "runtime/allocator_watch.h"
#include "runtime/gauge_watch.h"
#include "runtime/mapping_callers.h"
#include "runtime/python_objects.h"
#include "runtime/startup.h"
#include "sample/attribution.h"
#include "sample/busy.h"
#include "sample/countdown.h"
#include "sample/filter.h"
#include "sample/lease.h"
#include "sample/process.h"
#include "sample/thread_name.h"
#include "unwind/image.h"
#include "unwind/unwind.h"

#include <errno.h>
#include <string.h>

static long begin(const struct attach_request *request);

EXPORT struct attach_note heapprof_attach_note = {ATTACH_EDITION, begin};

static struct ledger *last_ledger;

/* The loader has named each file after its descriptor. That will soon be another file of the
 * host's, such as a pipe, which a debugger or a crash handler must not open and read. */
static int rename_if_carried(struct dl_phdr_info *loaded, size_t size, void *ours) {
    (void)size;
    struct image image;
    image_describe(loaded, &image);
    *(bool *)ours |= image.ours;
    if (*(bool *)ours && text_after_prefix(image.name, ATTACH_DIRECTORY "/")) {
        text_format((char *)image.name, strlen(image.name) + 1, "%s",
                    image.ours ? ATTACH_LIBRARY : "heapprof-dependency");
    }
    return 0;
}

__attribute__((constructor)) static void rename_files(void) {
    dl_iterate_phdr(rename_if_carried, &(bool){false});
}

static const char *has_no_state_file(const struct ledger_identity *identity) {
    (void)identity;
    return NULL;
}

static int64_t distance_from_thread(const volatile void *variable) {
    return (int64_t)((uintptr_t)variable - pthread_self());
}

static void fill_note(struct attach_note *note) {
    wrappers_list(note->wrappers);
    note->filter = (uintptr_t)filter_counters;
    note->ledger_slot = (uintptr_t)&process_state.ledger;
    note->countdown = distance_from_thread(&countdown_bytes);
    note->busy_depth = distance_from_thread(&busy_depth);
    note->mark_position = distance_from_thread(&thread_name_word);
    note->mark = thread_name_word;
}

static int start_library(const struct attach_request *request) {
    int error = system_map_code(request->room, ATTACH_ROOM_SIZE);
    if (error < 0) {
        return error;
    }
    startup_skip();
    lease_is_needed = clock_is_real = true;
    bypass_rule_out();
    placement_start();
    image_start();
    image_keep_only_certain();
    image_add_ours();
    allocator_watch_start_late();
    next_isolate(&next);
    unwind_start(request->main_thread);
    python_start();
    /* The map of exact mode would slow every free for good, if the command were killed. */
    attribution_start(request->depth, false);
    /* Nobody has had the chance to try this program's fibers with us. */
    attribution_spare_stacks();
    thread_name_use_kernel();
    process_start(&(struct process_options){.on_begin = has_no_state_file});
    gauge_watch_start(request->allocator);
    mapping_callers_leave_out_libc();
    mapping_callers_start();
    next.mmap = (void *)request->originals[SHAPE_MMAP];
    next.munmap = (void *)request->originals[SHAPE_MUNMAP];
    next.mremap = (void *)request->originals[SHAPE_MREMAP];
    next.mprotect = (void *)request->originals[SHAPE_MPROTECT];
    fill_note(&heapprof_attach_note);
    heapprof_attach_note.room = request->room;
    return 0;
}

static struct ledger *make_ledger(const struct attach_request *request) {
    struct ledger_home home = {.shared_size = request->shared_size, .commits = request->commits};
    if (sharing_map(request->ledger, ledger_extent_size(0), &home.shared) < 0) {
        return NULL;
    }
    if (home.commits && sharing_commit(home.shared, ledger_extent_size(0)) < 0) {
        system_unmap(home.shared, ledger_extent_size(0));
        return NULL;
    }
    /* Its times count from now. */
    struct ledger_identity identity = process_state.identity;
    identity.started = clock_calendar();
    identity.clock_origin = clock_monotonic();
    struct ledger *ledger = ledger_create(&identity, request->memory_cap, home);
    if (ledger && !(ledger_note_attachment(ledger) && resident_log_require(ledger))) {
        ledger_destroy(ledger);
        return NULL;
    }
    return ledger;
}

static void forget_last_attachment(void) {
    if (last_ledger && heapprof_attach_note.is_quiet) {
        ledger_destroy(last_ledger);
    }
    last_ledger = NULL;
    heapprof_attach_note.is_quiet = false;
    filter_clear();
    for (size_t kind = 0; kind < LEDGER_LOSS_KINDS; kind++) {
        process_state.early_losses[kind] = 0;
    }
}

static long begin_alone(const struct attach_request *request) {
    int error = heapprof_attach_note.room == 0 ? start_library(request) : 0;
    if (error < 0 || unwind_trouble()) {
        return error < 0 ? error : -ELIBBAD;
    }
    if (process_generation() == 0) {
        return -EAGAIN;
    }
    forget_last_attachment();
    if (!(last_ledger = make_ledger(request))) {
        return -ENOMEM;
    }
    process_set_rate(request->rate);
    process_adopt_ledger(last_ledger);
    python_objects_begin_attachment(request->python);
    gauge_watch_begin_late();
    return 0;
}

/* Another thread may still be making this call for a command that was killed. */
static long begin(const struct attach_request *request) {
    static _Atomic bool is_beginning;
    if (atomic_exchange(&is_beginning, true)) {
        return -EAGAIN;
    }
    long result = begin_alone(request);
    is_beginning = false;
    return result;
}
