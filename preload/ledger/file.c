#include "ledger/file.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

static uint64_t room_for(unsigned extent) {
    return (ledger_extent_size(extent) + LEDGER_FILE_ALIGNMENT - 1) & ~(LEDGER_FILE_ALIGNMENT - 1);
}

/* Relaxed order is enough, since these counters only hand out room in the file. Threads that race
 * all use the offset that was stored first. */
static uint64_t offset_of(struct ledger_header *header, unsigned extent) {
    uint64_t present = 0;
    uint64_t fresh = room_for(0) + atomic_fetch_add_explicit(&header->file_growth, room_for(extent),
                                                             memory_order_relaxed);
    return atomic_compare_exchange_strong_explicit(&header->directory[extent].file_offset, &present,
                                                   fresh, memory_order_relaxed,
                                                   memory_order_relaxed)
               ? fresh
               : present;
}

static char *create(struct ledger *ledger) {
    void *memory = NULL;
    int descriptor = system_create_private(ledger->path);
    int error = descriptor;
    if (descriptor >= 0) {
        /* Try more than once, because a reader that tests the lock holds it for an instant. */
        for (int attempt = 0;
             attempt < 100 && system_flock(descriptor, LOCK_EX | LOCK_NB) == -EWOULDBLOCK;
             attempt++) {
            system_sleep(CLOCK_MILLISECOND / 10);
        }
        error = system_map_file(descriptor, 0, ledger_extent_size(0), room_for(0), &memory);
        system_close(descriptor);
        if (error < 0) {
            system_remove(ledger->path);
        }
    }
    if (error < 0) {
        log_line(LOG_ERROR,
                 "cannot make " LOG_PATH
                 ": %s. The profile is kept in memory, and will not outlive a kill.",
                 ledger->path, system_error_text(error));
        ledger->path = NULL;
    }
    return memory;
}

char *file_map_extent(struct ledger *ledger, unsigned extent) {
    if (extent == 0) {
        return create(ledger);
    }
    struct ledger_header *header = ledger_header(ledger);
    void *memory = NULL;
    int descriptor = system_open(ledger->path, O_RDWR | O_NOFOLLOW);
    int error = descriptor;
    if (descriptor >= 0) {
        error = system_map_file(descriptor, offset_of(header, extent), ledger_extent_size(extent),
                                room_for(extent), &memory);
        system_close(descriptor);
    }
    if (error < 0) {
        atomic_store(&header->directory[extent].is_unfiled, true);
    }
    if (error < 0 && !atomic_exchange(&ledger->has_logged_unfiled, true)) {
        log_line(LOG_ERROR,
                 "cannot extend " LOG_PATH ": %s. Part of the profile will not outlive a kill.",
                 ledger->path, system_error_text(error));
    }
    return memory;
}
