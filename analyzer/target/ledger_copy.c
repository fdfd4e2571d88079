/* A copy is made from low addresses to high, and links nearly always point that way. The rare copy
 * in which one leads to a record that had not been written yet is made again. */
#include "target/ledger_copy.h"

#include "base/system.h"
#include "profile/snapshot.h"
#include "support/error.h"
#include "support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define ATTEMPTS 30

struct source {
    int descriptor;
    uint64_t handle; /* 0 for a state file */
    bool with_blocks;
};

bool ledger_copy_knows_version(uint64_t version) {
    return version == LEDGER_VERSION ||
           FAIL("has format version %" PRIu64 ", and this heapprof reads version %d. "
                "Use the heapprof that came with the library.",
                version, LEDGER_VERSION);
}

void ledger_copy_free(struct ledger_copy *copy) {
    for (unsigned extent = 0; extent < LEDGER_EXTENTS; extent++) {
        free(copy->ledger.extents[extent]);
    }
    *copy = (struct ledger_copy){0};
}

/* Returns the extent's present address or file offset, or 0 if it has none. */
static uint64_t locate(const struct source *source, unsigned extent) {
    uint64_t position = 0;
    uint64_t table = source->handle ? source->handle + offsetof(struct ledger, extents)
                                    : offsetof(struct ledger_header, file_offsets);
    system_read_at(source->descriptor, &position, sizeof position,
                   table + extent * sizeof position);
    return position;
}

/* Returns false if the source does not hold the whole extent. */
static bool copy_extent(struct ledger_copy *copy, const struct source *source, unsigned extent,
                        uint64_t position) {
    size_t size = ledger_extent_size(extent);
    char last;
    if (system_read_at(source->descriptor, &last, 1, position + size - 1) != 1) {
        return false;
    }
    char *bytes = aligned_alloc(alignof(struct ledger_header), size);
    if (!bytes) {
        memory_exhausted();
    }
    copy->ledger.extents[extent] = bytes;
    return system_read_at(source->descriptor, bytes, size, position) == (ssize_t)size;
}

static bool check_beginning(const struct source *source, uint64_t position) {
    struct {
        uint64_t magic;
        uint32_t version, period;
    } beginning = {0};
    system_read_at(source->descriptor, &beginning, sizeof beginning, position);
    return beginning.magic == LEDGER_MAGIC
               ? ledger_copy_knows_version(beginning.version)
               : FAIL("is no heapprof state file, or one that was never begun. "
                      "They are called " LEDGER_FILE_PREFIX "PID.ID" LEDGER_FILE_SUFFIX ".");
}

static bool copy_extents(struct ledger_copy *copy, const struct source *source) {
    uint64_t first = source->handle ? locate(source, 0) : 0;
    if (!check_beginning(source, first)) {
        return false;
    }
    if (!copy_extent(copy, source, 0, first)) {
        return FAIL("is truncated. Copy the whole file.");
    }
    const struct ledger_header *header = ledger_header(&copy->ledger);
    uint64_t unfiled = source->handle ? 0 : header->unfiled_extents;
    copy->is_partial = unfiled != 0;
    copy->mapped_bytes = ledger_extent_size(0);
    bool whole = true;
    for (unsigned extent = 1; extent < LEDGER_EXTENTS; extent++) {
        uint64_t position = unfiled >> extent & 1 ? 0 : locate(source, extent);
        copy->mapped_bytes += position ? ledger_extent_size(extent) : 0;
        if (position && (source->with_blocks || extent < LEDGER_RECORD_EXTENTS)) {
            /* The newest extent of each kind may have been given its offset just before a kill. */
            bool is_newest = extent + 1 == LEDGER_EXTENTS || extent + 1 == LEDGER_RECORD_EXTENTS ||
                             !locate(source, extent + 1);
            whole &= copy_extent(copy, source, extent, position) ||
                     (is_newest && !copy->ledger.extents[extent]);
        }
    }
    return whole || FAIL("is truncated. Copy the whole file.");
}

static bool sum_up(struct ledger_copy *copy) {
    struct arena arena = {0};
    struct snapshot snapshot;
    /* The blocks are left out: they cannot be what is damaged, and they are slow to read. */
    struct ledger records = copy->ledger;
    records.extents[LEDGER_RECORD_EXTENTS] = NULL;
    int error = snapshot_take(&snapshot, &records, &arena);
    copy->summary = snapshot.summary;
    copy->totals = snapshot.totals;
    arena_release(&arena);
    return error == 0 ||
           FAIL(error == -ENOMEM ? "needs more memory than there is"
                                 : "is damaged or truncated: its records do not fit together. "
                                   "If it is a copy, make that again.");
}

static bool copy_from(struct ledger_copy *copy, const struct source *source, bool is_written) {
    *copy = (struct ledger_copy){0};
    for (int attempt = 0; attempt < (is_written ? ATTEMPTS : 1); attempt++) {
        if (copy_extents(copy, source) && sum_up(copy)) {
            copy->is_written = is_written;
            return true;
        }
        ledger_copy_free(copy);
    }
    return false;
}

static bool is_locked(int descriptor) {
    bool locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(descriptor, LOCK_UN);
    return locked;
}

bool ledger_copy_is_written(const char *path) {
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool written = descriptor >= 0 && is_locked(descriptor);
    if (descriptor >= 0) {
        close(descriptor);
    }
    return written;
}

bool ledger_copy_from_file(struct ledger_copy *copy, const char *path, bool with_blocks) {
    struct source source = {open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), 0, with_blocks};
    if (source.descriptor < 0) {
        return FAIL("%s%s", strerror(errno),
                    errno == EACCES ? ". Run as the process's user, or as root." : "");
    }
    bool copied = copy_from(copy, &source, is_locked(source.descriptor));
    close(source.descriptor);
    return copied;
}

bool ledger_copy_from_memory(struct ledger_copy *copy, int memory, uint64_t handle,
                             bool with_blocks) {
    return copy_from(copy, &(struct source){memory, handle, with_blocks}, true);
}

void ledger_copy_make_empty(struct ledger_copy *copy, const struct ledger_identity *identity) {
    struct ledger_header *header =
        aligned_alloc(alignof(struct ledger_header), ledger_extent_size(0));
    if (!header) {
        memory_exhausted();
    }
    memset(header, 0, ledger_extent_size(0));
    header->identity = *identity;
    *copy = (struct ledger_copy){
        .ledger.extents = {(char *)header}, .summary.identity = *identity, .is_written = true};
}
