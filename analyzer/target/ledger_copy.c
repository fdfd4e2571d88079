/* A copy is made from low addresses to high, and links nearly always point that way. The rare copy
 * in which one leads to a record that had not been written yet is made again. */
#include "target/ledger_copy.h"

#include "profile/snapshot.h"
#include "support/error.h"
#include "target/version1.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define ATTEMPTS 30

bool ledger_copy_knows_version(uint64_t version) {
    return (version >= 1 && version <= LEDGER_VERSION) ||
           FAIL("has format version %" PRIu64 ", and this heapprof reads versions up to %d. "
                "Use the heapprof that came with the library.",
                version, LEDGER_VERSION);
}

void ledger_copy_free(struct ledger_copy *copy) {
    for (unsigned extent = 0; extent < LEDGER_EXTENTS; extent++) {
        free(copy->ledger.extents[extent]);
    }
    *copy = (struct ledger_copy){0};
}

/* A copy in the making. */
struct copier {
    const struct ledger_source *source;
    uint64_t header_position;
    struct ledger *copy;
    uint64_t copied_bytes;
    struct ledger_directory_entry directory[LEDGER_EXTENTS]; /* each as its extent was copied */
};

static bool copy_extent(struct copier *copier, unsigned extent, uint64_t position) {
    const struct ledger_source *source = copier->source;
    uint64_t size = copier->directory[extent].size;
    char *bytes = ledger_source_read(source, position, size);
    copier->copy->extents[extent] = bytes;
    copier->copied_bytes += size;
    /* Extents that overlap could make a small file take much memory. */
    return bytes && (source->handle || ledger_source_reaches(source, copier->copied_bytes) ||
                     FAIL(LEDGER_SOURCE_DAMAGED));
}

/* Each entry is read only once the extents before it have been copied, since those may have
 * gained links to an extent that is new. Returns false if an extent is not all there. */
static bool copy_kind(struct copier *copier, enum extent_kind kind, bool wanted) {
    const struct ledger_source *source = copier->source;
    for (unsigned extent = 1; extent < LEDGER_EXTENTS; extent++) {
        struct ledger_directory_entry *entry = &copier->directory[extent];
        if (entry->kind == EXTENT_ABSENT) {
            ledger_source_fill(source, entry, sizeof *entry,
                               copier->header_position + offsetof(struct ledger_header, directory) +
                                   extent * sizeof *entry);
        }
        entry->is_unfiled = entry->is_unfiled && !source->handle;
        if (entry->kind == kind && wanted && !entry->is_unfiled &&
            !copy_extent(copier, extent, source->handle ? entry->address : entry->file_offset)) {
            return false;
        }
    }
    return true;
}

static bool read_directory(struct copier *copier) {
    struct ledger_header *header =
        ledger_source_read(copier->source, copier->header_position, sizeof *header);
    if (!header) {
        return false;
    }
    memcpy(copier->directory, header->directory, sizeof copier->directory);
    bool is_known = (header->required_features & ~(uint64_t)LEDGER_KNOWN_FEATURES) == 0;
    free(header);
    if (!is_known) {
        return FAIL("has parts that this heapprof cannot read. "
                    "Use the heapprof that came with the library.");
    }
    return copier->directory[0].size >= sizeof(struct ledger_header) || FAIL(LEDGER_SOURCE_DAMAGED);
}

/* The blocks come first, for the reason that snapshot_take gives. */
static bool copy_extents(struct ledger_copy *copy, const struct ledger_source *source,
                         uint64_t position) {
    struct copier copier = {source, position, &copy->ledger};
    if (!read_directory(&copier) || !copy_kind(&copier, EXTENT_BLOCKS, source->with_blocks) ||
        !copy_kind(&copier, EXTENT_LEAVES, source->with_blocks) ||
        !copy_extent(&copier, 0, position) || !copy_kind(&copier, EXTENT_RECORDS, true)) {
        return false;
    }
    struct ledger_header *header = ledger_header(&copy->ledger);
    /* Readers trust the directory, so it must be the one that the copy was made by. */
    memcpy(header->directory, copier.directory, sizeof copier.directory);
    for (unsigned extent = 0; extent < LEDGER_EXTENTS; extent++) {
        const struct ledger_directory_entry *entry = &header->directory[extent];
        copy->mapped_bytes += entry->kind != EXTENT_ABSENT ? entry->size : 0;
    }
    /* This time tells which cells may have been used again, so it must be as new as they are. */
    uint64_t latest_free =
        ledger_source_word(source, position + offsetof(struct ledger_header, latest_free));
    if (latest_free > header->latest_free) {
        header->latest_free = latest_free;
    }
    return true;
}

static bool copy_any_version(struct ledger_copy *copy, const struct ledger_source *source,
                             uint64_t version) {
    uint64_t position = source->handle ? ledger_source_word(source, source->handle) : 0;
    if (!source->handle) {
        if (ledger_source_word(source, 0) != LEDGER_MAGIC) {
            return FAIL("is no heapprof state file, or one that was never begun. "
                        "They are called " LEDGER_FILE_PREFIX "PID.ID" LEDGER_FILE_SUFFIX ".");
        }
        version = (uint32_t)ledger_source_word(source, offsetof(struct ledger_header, version));
    }
    return ledger_copy_knows_version(version) &&
           (version == 1 ? version1_copy(source, &copy->ledger, &copy->mapped_bytes)
                         : copy_extents(copy, source, position)) &&
           (ledger_header(&copy->ledger)->magic == LEDGER_MAGIC ||
            FAIL("it is starting or ending. Try again."));
}

/* A ledger that had no room for a log, or whose library keeps none, has only the size at exit. */
static struct resident_reading latest_resident(const struct snapshot *snapshot,
                                               const struct ledger_header *header) {
    uint64_t exit_time = bin_time(header->identity.clock_origin, header->exited);
    struct resident_reading reading = {0};
    for (size_t i = 0; i < snapshot->resident_count; i++) {
        reading = snapshot->resident[i];
        if (header->exited != 0 && reading.time == exit_time) {
            break;
        }
    }
    if (reading.known == 0 && header->resident_at_exit != 0) {
        reading.time = exit_time;
        resident_set(&reading, RESIDENT_TOTAL, header->resident_at_exit);
    }
    return reading;
}

static bool sum_up(struct ledger_copy *copy) {
    struct arena arena = {0};
    struct snapshot snapshot;
    /* The blocks are left out: they cannot be what is damaged, and they are slow to read. */
    struct ledger records = copy->ledger;
    for (unsigned extent = 1; extent < LEDGER_EXTENTS; extent++) {
        if (extent_kind_has_blocks(ledger_header(&records)->directory[extent].kind)) {
            records.extents[extent] = NULL;
        }
    }
    int error = snapshot_take(&snapshot, &records, 0, &arena);
    copy->summary = snapshot.summary;
    copy->totals = snapshot.totals;
    copy->resident = latest_resident(&snapshot, ledger_header(&records));
    arena_release(&arena);
    return error == 0 ||
           FAIL(error == -ENOMEM ? "needs more memory than there is" : LEDGER_SOURCE_DAMAGED);
}

/* `version` is that of a process's ledger. A state file says its own. */
static bool copy_from(struct ledger_copy *copy, const struct ledger_source *source,
                      uint64_t version, bool is_written) {
    *copy = (struct ledger_copy){0};
    for (int attempt = 0; attempt < (is_written ? ATTEMPTS : 1); attempt++) {
        if (copy_any_version(copy, source, version) && sum_up(copy)) {
            /* A process that was killed is dated by the last thing that it recorded. In a container
             * with a clock of its own, our time may even be before that. */
            uint64_t now = is_written ? clock_monotonic() : 0;
            copy->taken = now > copy->summary.latest_event ? now : copy->summary.latest_event;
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

bool ledger_copy_from_file(struct ledger_copy *copy, const char *path, bool with_blocks,
                           bool has_writer) {
    struct ledger_source source = {open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), 0, with_blocks};
    if (source.descriptor < 0) {
        return FAIL("%s%s", strerror(errno),
                    errno == EACCES ? ". Run as the process's user, or as root." : "");
    }
    bool copied = copy_from(copy, &source, 0, has_writer || is_locked(source.descriptor));
    close(source.descriptor);
    return copied;
}

bool ledger_copy_from_shared(struct ledger_copy *copy, struct ledger_source source,
                             bool with_blocks, bool is_written) {
    source.with_blocks = with_blocks;
    return copy_from(copy, &source, 0, is_written);
}

bool ledger_copy_from_memory(struct ledger_copy *copy, int memory, uint64_t handle,
                             uint64_t version, bool with_blocks) {
    return copy_from(copy, &(struct ledger_source){memory, handle, with_blocks}, version, true);
}

void ledger_copy_make_empty(struct ledger_copy *copy, const struct ledger_identity *identity) {
    struct ledger_header *header = ledger_source_allocate(sizeof *header);
    header->identity = *identity;
    header->has_history = true;
    header->first_record = sizeof *header / LEDGER_REF_UNIT;
    header->directory[0].kind = EXTENT_RECORDS;
    header->directory[0].size = sizeof *header;
    *copy = (struct ledger_copy){.ledger.extents = {(char *)header},
                                 .summary.identity = *identity,
                                 .taken = identity->clock_origin,
                                 .is_written = true};
}
