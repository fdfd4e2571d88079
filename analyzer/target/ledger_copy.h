/* A ledger copied out of a state file or another process, whose writers never notice. Nothing in it
 * is trusted. */
#ifndef HEAPPROF_TARGET_LEDGER_COPY_H
#define HEAPPROF_TARGET_LEDGER_COPY_H

#include "ledger/reader.h"
#include "target/ledger_source.h"

/* Free it with ledger_copy_free. */
struct ledger_copy {
    struct reader_summary summary;
    struct ledger ledger;
    struct site_values totals;
    uint64_t mapped_bytes;
    struct resident_reading resident; /* the latest that the ledger has */
    uint64_t taken;                   /* the time on the monotonic clock that the copy is of */
    bool is_written;                  /* its process is still there */
};

/* Without `with_blocks` the copy has no times of birth and no history, and is much smaller. Errors
 * do not name the file. Set `has_writer` if its process is known to be there: the file's lock says
 * so too, but not on overlayfs. */
bool ledger_copy_from_file(struct ledger_copy *copy, const char *path, bool with_blocks,
                           bool has_writer);
/* The source is memory that a process has handed to `run`. */
bool ledger_copy_from_shared(struct ledger_copy *copy, struct ledger_source source,
                             bool with_blocks, bool is_written);
/* `memory` is the process's mem file, and `handle` the address of its struct ledger. */
bool ledger_copy_from_memory(struct ledger_copy *copy, int memory, uint64_t handle,
                             uint64_t version, bool with_blocks);
/* Makes the copy for a process that has taken no sample. */
void ledger_copy_make_empty(struct ledger_copy *copy, const struct ledger_identity *identity);
void ledger_copy_free(struct ledger_copy *copy);

bool ledger_copy_knows_version(uint64_t version);

#endif
