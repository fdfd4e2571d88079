/* The records form a hash trie, as the children of a stack do, and are linked in the same way. */
#include "ledger/source_frames.h"

#include "base/hash.h"
#include "ledger/extents.h"
#include "ledger/sites.h"

/* The strings that a new record may share. 0 stands for one that must be added. */
struct strings {
    ledger_ref function, file;
};

static bool is_text(const struct ledger *ledger, ledger_ref ref, const char *text) {
    /* A fork in a signal handler wipes the ledger, and the reference is then 0. */
    return ref != 0 &&
           strcmp(((struct ledger_string *)ledger_record(ledger, ref))->text, text) == 0;
}

static ledger_ref make(struct ledger *ledger, const struct source_frame *frame,
                       struct strings *strings) {
    if ((!strings->file && !(strings->file = sites_add_string(ledger, frame->file))) ||
        (!strings->function && !(strings->function = sites_add_string(ledger, frame->function)))) {
        return 0;
    }
    ledger_ref ref =
        extents_allocate(ledger, RECORD_SOURCE_FRAME, sizeof(struct ledger_source_frame));
    if (ref != 0) {
        struct ledger_source_frame *record = ledger_record(ledger, ref);
        record->function = strings->function;
        record->file = strings->file;
        record->line = frame->line;
        record->first_line = frame->first_line;
    }
    return ref;
}

/* Sets `strings` to those of the record. */
static ledger_ref intern(struct ledger *ledger, const struct source_frame *frame,
                         struct strings *strings) {
    uint64_t hash = hash_word((uint64_t)frame->first_line << 32 | frame->line);
    hash = hash_bytes(hash, frame->function, strlen(frame->function) + 1);
    hash = hash_bytes(hash, frame->file, strlen(frame->file));
    _Atomic ledger_ref *link = &ledger->source_frames;
    for (ledger_ref fresh = 0;; hash <<= 1) {
        /* The acquires pair with the release of the exchange. */
        ledger_ref ref = atomic_load_explicit(link, memory_order_acquire);
        if (ref == 0) {
            if (fresh == 0 && (fresh = make(ledger, frame, strings)) == 0) {
                return 0;
            }
            if (atomic_compare_exchange_strong_explicit(link, &ref, fresh, memory_order_acq_rel,
                                                        memory_order_acquire)) {
                return fresh;
            }
        }
        struct ledger_source_frame *record = ledger_record(ledger, ref);
        if (record->line == frame->line && record->first_line == frame->first_line &&
            is_text(ledger, record->function, frame->function) &&
            is_text(ledger, record->file, frame->file)) {
            *strings = (struct strings){record->function, record->file};
            return ref;
        }
        link = &record->siblings[hash >> 63];
    }
}

/* A record for the file alone, and one for the function, keep the strings that their lines share.
 */
ledger_ref source_frames_intern(struct ledger *ledger, const struct source_frame *frame) {
    struct strings strings = {0};
    if (intern(ledger, &(struct source_frame){"", frame->file}, &strings) == 0) {
        return 0;
    }
    strings.function = 0;
    return intern(ledger, &(struct source_frame){frame->function, frame->file}, &strings) != 0
               ? intern(ledger, frame, &strings)
               : 0;
}
