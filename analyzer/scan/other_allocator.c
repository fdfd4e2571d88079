#include "scan/other_allocator.h"

#include "scan/other_allocator_calls.h"
#include "scan/other_allocator_heap.h"
#include "scan/other_allocator_identity.h"
#include "support/temp.h"

const char *other_allocator_name(const struct still *still) {
    return other_allocator_identify(still).name;
}

/* Returns why some of the ledger's blocks may have been freed, or none be there, or else NULL. */
static const char *explain_ignorance(const struct still *still, struct other_allocator allocator) {
    if (!allocator.is_known) {
        return "the process has a malloc whose layout heapprof does not know";
    }
    if (!allocator.note) {
        return temp_format("a scan of %s needs this version's libheapprof.so in the process",
                           allocator.name);
    }
    if (allocator.note->is_ahead) {
        return temp_format("%s comes before libheapprof.so and takes the calls to malloc",
                           allocator.name);
    }
    /* The hooks of an attachment see direct calls too. */
    const char *direct_calls = still->ledger.summary.is_attached
                                   ? NULL
                                   : other_allocator_explain_direct_calls(still, allocator);
    return direct_calls || still->ledger.summary.losses[LEDGER_LOST_FREES] == 0
               ? direct_calls
               : temp_format("some of %s's blocks were freed behind the library's back",
                             allocator.name);
}

/* Returns why the program may have blocks that the ledger lacks, or NULL. */
static const char *explain_gaps(const struct still *still, struct other_allocator allocator) {
    const struct reader_summary *summary = &still->ledger.summary;
    if (allocator.note->whole_since == 0) {
        return allocator.note->has_stranger
                   ? temp_format("another malloc wraps %s's", allocator.name)
                   : temp_format("with %s, only a process that has always had rate 1 can be "
                                 "scanned completely",
                                 allocator.name);
    }
    if (summary->identity.clock_origin != allocator.note->whole_since) {
        return temp_format("with %s, the blocks from before a fork are not known", allocator.name);
    }
    if (summary->losses[LEDGER_LOST_SAMPLES] > 0 || summary->losses[LEDGER_LOST_BLOCKS] > 0 ||
        summary->has_unfiled_blocks) {
        return "the ledger had no room for some blocks, so raise HEAPPROF_MAX_MEMORY";
    }
    return NULL;
}

struct heap_walk other_allocator_walk(const struct still *still, struct heap_visitor *visitor) {
    struct other_allocator allocator = other_allocator_identify(still);
    struct heap_walk walk = {HEAP_UNKNOWN, allocator.name, explain_ignorance(still, allocator)};
    if (walk.trouble) {
        return walk;
    }
    walk.trouble = explain_gaps(still, allocator);
    if (!walk.trouble && allocator.note->resizes != 0) {
        walk.trouble = "a thread was inside realloc, so try again";
        walk.is_worth_retrying = true;
    }
    if (walk.trouble) {
        other_allocator_visit_blocks(still, allocator.note, visitor);
    } else if (!other_allocator_visit_heap(still, allocator.note, visitor)) {
        walk.trouble =
            temp_format("some blocks lie in memory that %s was not seen to map", allocator.name);
    }
    walk.coverage = walk.trouble ? HEAP_IN_PART : HEAP_WHOLE;
    return walk;
}
