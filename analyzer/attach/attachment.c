#include "attach/attachment.h"

#include "attach/loading.h"
#include "attach/patching.h"
#include "base/clock.h"
#include "base/system.h"
#include "scan/glibc.h"
#include "support/error.h"
#include "support/temp.h"
#include "target/proc_ledger.h"

#include <unistd.h>

#define LONGEST_SEARCH (5 * CLOCK_SECOND)

/* In bytes. The first is the second unless the allocator has a count that can be read. */
struct size {
    uint64_t heap, anonymous, mapped;
    bool is_heap_counted;
};

struct attachment {
    int memory;
    struct subject subject;
    struct lease lease;
    struct size earlier;
    uint64_t paused;
};

static bool is_pending(const sigset_t *stops) {
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, stops);
    return !sigisemptyset(&pending);
}

/* Each try begins afresh, since the process loads libraries and starts threads meanwhile. */
static bool try_to_attach(struct attachment *attachment, pid_t pid, struct loading *loading) {
    struct subject *subject = &attachment->subject;
    subject_free(subject);
    lease_close(&attachment->lease, false);
    enum subject_state state =
        subject_survey(subject, pid, attachment->memory, loading->cargo->glibc_minor);
    loading->may_retry = state == SUBJECT_STARTING;
    struct hooks *hooks = NEW(struct hooks, 1);
    loading->hooks = hooks;
    bool is_done =
        state == SUBJECT_READY &&
        (!patching_has_leftovers(subject) || patching_remove(subject, &attachment->paused)) &&
        hooks_plan(hooks, subject) && loading_run(loading);
    free(hooks);
    return is_done;
}

static bool attach(struct attachment *attachment, pid_t pid, struct sampling sampling,
                   const struct cargo *cargo, const sigset_t *stops) {
    uint64_t deadline = clock_monotonic() + LONGEST_SEARCH;
    for (unsigned attempt = 0;; attempt++) {
        struct loading loading = {&attachment->subject, cargo,    NULL,
                                  &attachment->lease,   sampling, attempt};
        bool is_done = try_to_attach(attachment, pid, &loading);
        attachment->paused += loading.paused;
        if (!is_done && loading.has_ledger) {
            const char *error = temp_copy(error_text());
            patching_remove(&attachment->subject, &attachment->paused);
            return FAIL("%s", error);
        }
        if (is_done || !loading.may_retry || clock_monotonic() > deadline || is_pending(stops)) {
            return is_done;
        }
        system_sleep(CLOCK_MILLISECOND + LOADING_REST_FOR_EACH_PAUSE * loading.last_pause);
    }
}

static bool measure(const struct subject *subject, struct size *size,
                    struct resident_reading *resident) {
    struct proc_status status;
    if (!proc_read_status(proc_live_thread(subject->pid), &status) || status.mapped_bytes == 0) {
        return false;
    }
    *resident = status.resident;
    size->anonymous = status.anonymous_bytes + status.resident.bytes[RESIDENT_SWAP];
    size->mapped = status.mapped_bytes;
    struct glibc_size heap;
    size->is_heap_counted =
        subject->allocators.count == 1 && glibc_read_size(&subject->map, subject->memory, &heap);
    size->heap = size->is_heap_counted ? heap.mapped - heap.tops : size->anonymous;
    return subject_is_there(subject);
}

static uint64_t rise(uint64_t before, uint64_t after) {
    return after > before ? after - before : 0;
}

bool attachment_look(struct attachment *attachment) {
    const struct size *earlier = &attachment->earlier;
    struct size now;
    struct resident_reading resident;
    if (measure(&attachment->subject, &now, &resident)) {
        uint64_t growth = earlier->is_heap_counted && now.is_heap_counted
                              ? rise(earlier->heap, now.heap)
                              : rise(earlier->anonymous, now.anonymous);
        lease_note(&attachment->lease, resident,
                   &(struct attachment_figures){earlier->heap, earlier->anonymous, growth,
                                                rise(earlier->mapped, now.mapped),
                                                !attachment->subject.is_allocator_known});
    }
    return subject_is_there(&attachment->subject);
}

static void free_attachment(struct attachment *attachment, bool is_unused) {
    lease_close(&attachment->lease, is_unused);
    subject_free(&attachment->subject);
    if (attachment->memory >= 0) {
        close(attachment->memory);
    }
    free(attachment);
}

struct attachment *attachment_begin(pid_t pid, struct sampling sampling, const sigset_t *stops) {
    struct attachment *attachment = NEW(struct attachment, 1);
    *attachment = (struct attachment){subject_open_memory(pid), .lease = {{-1}}};
    struct cargo cargo = {0};
    bool is_done = attachment->memory >= 0 && cargo_load(&cargo) &&
                   attach(attachment, pid, sampling, &cargo, stops);
    cargo_free(&cargo);
    if (!is_done) {
        free_attachment(attachment, false);
        return NULL;
    }
    measure(&attachment->subject, &attachment->earlier, &(struct resident_reading){0});
    attachment_look(attachment);
    lease_begin(&attachment->lease);
    return attachment;
}

bool attachment_copy_ledger(struct attachment *attachment, struct ledger_copy *copy) {
    bool is_there = attachment_look(attachment);
    /* Only the process has what the shared memory could not take. */
    bool is_copied = ledger_copy_from_shared(copy, attachment->lease.source, true, is_there);
    struct ledger_copy whole = {0};
    if (is_copied && is_there && copy->summary.has_unfiled_part &&
        proc_copy_ledger(attachment->subject.pid, true, &whole) == PROC_COPIED) {
        ledger_copy_free(copy);
        *copy = whole;
    }
    return is_copied;
}

uint64_t attachment_pause(const struct attachment *attachment) {
    return attachment->paused;
}

bool attachment_end(struct attachment *attachment) {
    lease_end(&attachment->lease);
    bool is_done = patching_remove(&attachment->subject, &attachment->paused);
    free_attachment(attachment, attachment->subject.note.is_quiet);
    return is_done;
}
