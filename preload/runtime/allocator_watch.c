#include "runtime/allocator_watch.h"

#include "base/system.h"
#include "base/text.h"
#include "bind/allocators.h"
#include "bind/exports.h"
#include "runtime/mapping_callers.h"
#include "sample/allocator_pages.h"
#include "sample/process.h"

/* The allocators that we know make only a few calls as they start. */
#define MOST_EARLY_REPORTS 32

struct report {
    const void *caller;
    enum memory_change change;
    uintptr_t start, end;
};

struct watched_code allocator_watch_code = {0, UINTPTR_MAX};

static struct report early_reports[MOST_EARLY_REPORTS];
static _Atomic size_t early_count;
/* What the allocator has got by its latest unbroken run of calls to sbrk, which allows only one
 * caller at a time. */
static uintptr_t run_start, run_end;

static void chart(struct report report) {
    switch (report.change) {
    case MEMORY_MAPPED:
        allocator_pages_add(report.start, report.end + SYSTEM_SMALLEST_PAGE - 1);
        break;
    case MEMORY_BREAK_RAISED: {
        /* The page in which the break lay is the allocator's only if all of it is. */
        uintptr_t page = report.start & ~(SYSTEM_SMALLEST_PAGE - 1);
        run_start = report.start == run_end ? run_start : report.start;
        run_end = report.end;
        allocator_pages_add(page > run_start ? page : run_start, report.end);
        break;
    }
    case MEMORY_LEAVING:
        allocator_pages_remove(report.start, report.end);
        break;
    }
}

void allocator_watch_report(const void *caller, enum memory_change change, uintptr_t start,
                            uintptr_t size) {
    struct report report = {caller, change, start, start + size};
    if (allocator_watch_code.size != UINTPTR_MAX) {
        if (allocator_watch_wants(caller)) {
            chart(report);
        }
        return;
    }
    size_t index = early_count++;
    if (index < MOST_EARLY_REPORTS) {
        early_reports[index] = report;
    }
}

/* Returns the first known allocator that defines malloc, or NULL if that is glibc. */
static const struct image *find_allocator(enum allocator *kind) {
    size_t count;
    const struct image *images = image_permanent_list(&count);
    bool is_ahead = true;
    for (const struct image *image = images; image < images + count; image++) {
        is_ahead &= !image->ours;
        if (image->ours || !exports_find_in(image, "malloc")) {
            continue;
        }
        *kind = allocators_identify(image);
        if (*kind == ALLOCATOR_GLIBC) {
            break;
        }
        if (*kind != ALLOCATOR_UNKNOWN) {
            allocator_note.is_ahead = is_ahead;
            return image;
        }
        allocator_note.has_stranger = true;
    }
    return NULL;
}

static void describe(const struct image *image, enum allocator kind) {
    text_format(allocator_note.name, sizeof allocator_note.name, "%s", allocators_name(kind));
    allocator_note.start = image->start;
    allocator_note.end = allocator_note.data_start = image->start + image->size;
    allocator_note.bias = image->bias;
    for (size_t i = image->header_count; i-- > 0;) {
        if (image->headers[i].p_type == PT_LOAD && (image->headers[i].p_flags & PF_W)) {
            allocator_note.data_start = image->bias + image->headers[i].p_vaddr;
        }
    }
}

/* Their stacks are gone by now. */
static void count_early_mappings(void) {
    for (size_t i = 0; i < early_count && i < MOST_EARLY_REPORTS; i++) {
        if (early_reports[i].change == MEMORY_MAPPED &&
            mapping_callers_identify(early_reports[i].caller) != CALLER_OTHER) {
            process_count_loss(LEDGER_LOST_MAPPINGS);
        }
    }
}

void allocator_watch_start_late(void) {
    allocator_watch_code.size = 0;
    enum allocator kind;
    const struct image *image = find_allocator(&kind);
    if (image) {
        describe(image, kind);
        allocator_note.is_ahead = false;
    }
}

void allocator_watch_start(uintptr_t next_malloc) {
    count_early_mappings();
    enum allocator kind;
    const struct image *image = find_allocator(&kind);
    if (image) {
        describe(image, kind);
    }
    if (!image || allocator_note.is_ahead || early_count > MOST_EARLY_REPORTS) {
        allocator_watch_code.size = 0;
        return;
    }
    /* A wrapper of mmap that comes before ours hides who has called. */
    allocator_pages_start(!exports_find_ahead("mmap").address);
    /* A wrapper on either side of us may take blocks that we do not see, or shift those we do. */
    bool sees_all_blocks =
        !allocator_note.has_stranger && image_holds(image, next_malloc) && process_rate() == 1;
    struct allocator_sizes sizes = {exports_find_in(image, "malloc_usable_size"),
                                    kind == ALLOCATOR_MIMALLOC};
    if (sees_all_blocks && sizes.usable_size) {
        allocator_pages_start_measuring(process_state.identity.clock_origin, sizes);
    }
    /* No thread can have been started, since that takes a block from the allocator. */
    allocator_watch_code.start = image->start;
    allocator_watch_code.size = image->size;
    for (size_t i = 0; i < early_count; i++) {
        if (allocator_watch_wants(early_reports[i].caller)) {
            chart(early_reports[i]);
        }
    }
}
