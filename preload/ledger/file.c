#include "ledger/file.h"

#include "base/log.h"
#include "base/sharing.h"
#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

static uint64_t room_for(unsigned extent) {
    return (ledger_extent_size(extent) + LEDGER_FILE_ALIGNMENT - 1) & ~(LEDGER_FILE_ALIGNMENT - 1);
}

/* Relaxed order is enough, since these counters only hand out room in the file. Threads that race
 * all use the offset that was stored first. */
static uint64_t offset_of(struct ledger_header *header, unsigned extent) {
    _Atomic uint64_t *offset = &header->directory[extent].file_offset;
    uint64_t present = atomic_load_explicit(offset, memory_order_relaxed);
    if (present != 0) {
        return present;
    }
    uint64_t fresh = room_for(0) + atomic_fetch_add_explicit(&header->file_growth, room_for(extent),
                                                             memory_order_relaxed);
    return atomic_compare_exchange_strong_explicit(offset, &present, fresh, memory_order_relaxed,
                                                   memory_order_relaxed)
               ? fresh
               : present;
}

/* The first name is kept beside the ledger, since the stack of a malloc has no room for a path. */
static const char *name_of(const struct ledger *ledger) {
    return atomic_load(&ledger->has_final_name) ? ledger->home.path : ledger->first_name;
}

static int create(struct ledger *ledger, void **memory) {
    text_format(ledger->first_name, sizeof ledger->first_name, "%s.%lu", ledger->home.path,
                ledger->serial);
    int descriptor = system_create_private(ledger->first_name);
    if (descriptor < 0) {
        return descriptor;
    }
    system_flock(descriptor, LOCK_EX | LOCK_NB);
    int error = system_map_file(descriptor, 0, ledger_extent_size(0), room_for(0), memory);
    system_close(descriptor);
    if (error < 0) {
        file_remove(ledger);
    }
    return error;
}

static char *map_first(struct ledger *ledger) {
    /* This keeps threads that race from saying the same thing. */
    static _Atomic pid_t reported_by;
    void *memory = ledger->home.shared;
    int error = memory ? 0 : create(ledger, &memory);
    if (error < 0) {
        pid_t pid = system_process_id();
        if (atomic_exchange(&reported_by, pid) != pid) {
            log_line(LOG_ERROR,
                     "cannot make " LOG_PATH
                     ": %s. The profile is kept in memory, and will not outlive a kill.",
                     ledger->home.path, system_error_text(error));
        }
        ledger->home.path = NULL;
    }
    return memory;
}

static int extend_state_file(const struct ledger *ledger, unsigned extent, uint64_t offset,
                             void **memory) {
    int descriptor = system_open(name_of(ledger), O_RDWR | O_NOFOLLOW);
    if (descriptor < 0) {
        return descriptor;
    }
    int error =
        system_map_file(descriptor, offset, ledger_extent_size(extent), room_for(extent), memory);
    system_close(descriptor);
    return error;
}

/* All that lies between a mapping and the new extent takes address space for a moment, so this
 * starts from the end of the nearest. */
static int extend_shared(const struct ledger *ledger, unsigned extent, uint64_t offset,
                         void **memory) {
    if (offset + room_for(extent) > ledger->home.shared_size) {
        return -ENOSPC;
    }
    char *nearest = ledger->home.shared;
    uint64_t distance = offset;
    for (unsigned other = 1; other < LEDGER_EXTENTS; other++) {
        const struct ledger_directory_entry *entry = &ledger_header(ledger)->directory[other];
        char *base = ledger_extent(ledger, other);
        uint64_t last = base ? room_for(other) - LEDGER_FILE_ALIGNMENT : 0;
        uint64_t position = entry->file_offset + last;
        if (base && !entry->is_unfiled && position < offset && offset - position < distance) {
            nearest = base + last;
            distance = offset - position;
        }
    }
    size_t size = ledger_extent_size(extent);
    int error = sharing_map_further(nearest, distance, size, memory);
    if (error == 0 && ledger->home.commits && (error = sharing_commit(*memory, size)) < 0) {
        system_unmap(*memory, size);
    }
    return error;
}

char *file_map_extent(struct ledger *ledger, unsigned extent) {
    if (extent == 0) {
        return map_first(ledger);
    }
    void *memory = NULL;
    uint64_t offset = offset_of(ledger_header(ledger), extent);
    int error = ledger->home.shared ? extend_shared(ledger, extent, offset, &memory)
                                    : extend_state_file(ledger, extent, offset, &memory);
    /* `heapprof run` says for itself what it lacks. */
    if (error < 0 && ledger->home.path && !atomic_exchange(&ledger->has_logged_unfiled, true)) {
        log_line(LOG_ERROR,
                 "cannot extend " LOG_PATH ": %s. Part of the profile will not outlive a kill.",
                 ledger->home.path, system_error_text(error));
    }
    return error < 0 ? NULL : memory;
}

void file_take_name(struct ledger *ledger) {
    if (ledger->home.path) {
        /* This fails for all but the first thread. */
        system_rename(ledger->first_name, ledger->home.path);
        atomic_store(&ledger->has_final_name, true);
    }
}

void file_remove(const struct ledger *ledger) {
    if (ledger->home.path) {
        system_remove(name_of(ledger));
    }
}
