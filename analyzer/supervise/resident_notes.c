#include "supervise/resident_notes.h"

#include "base/clock.h"
#include "base/system.h"
#include "ledger/bins.h"
#include "ledger/resident_log.h"

#include <unistd.h>

/* The library makes the log before it hands over, so the log is in the first extent. */
static void look_at_header(struct resident_notes *notes, const struct ledger_source *source) {
    ledger_ref ref = 0;
    uint32_t tag = 0;
    notes->has_looked = true;
    notes->clock_origin =
        ledger_source_word(source, offsetof(struct ledger_header, identity.clock_origin));
    ledger_source_fill(source, &ref, sizeof ref, offsetof(struct ledger_header, resident));
    uint64_t position = (uint64_t)ref * LEDGER_REF_UNIT;
    if (source->descriptor >= 0 && ref != 0 &&
        position + sizeof(struct resident_log) <= ledger_extent_size(0) &&
        ledger_source_fill(source, &tag, sizeof tag, position) &&
        tag >> RECORD_KIND_SHIFT == RECORD_RESIDENT) {
        notes->log_position = position;
    }
}

void resident_notes_add(struct resident_notes *notes, const struct ledger_source *source,
                        struct resident_reading *reading) {
    if (!notes->has_looked) {
        look_at_header(notes, source);
    }
    reading->time = bin_time(notes->clock_origin, clock_monotonic());
    if (notes->log_position == 0 || reading->time < notes->next_time) {
        return;
    }
    notes->next_time = resident_log_next_time(reading->time);
    struct resident_cell cell;
    resident_log_fill(&cell, reading);
    uint64_t position = notes->log_position + offsetof(struct resident_log, cells) +
                        resident_log_index(reading->time) * sizeof cell;
    /* Unlike pwrite, this survives a limit on file sizes. A failure only leaves a gap. */
    if (lseek(source->descriptor, (off_t)position, SEEK_SET) >= 0) {
        system_write(source->descriptor, &cell, sizeof cell);
    }
}
