/* What a profile says about its process, and about what is missing from it.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_COMMENTS_H
#define HEAPPROF_PROFILE_COMMENTS_H

#include "ledger/reader.h"
#include "profile/schema.h"

/* These are the things that the ledger does not know. */
struct profile_facts {
    enum dump_reason reason;
    const char *warnings[3]; /* sentences for the reader; each may be NULL */
    uint64_t time;           /* calendar nanoseconds */
    uint64_t uptime;         /* nanoseconds */
    struct resident_reading resident;
    uint64_t own_bytes;
};

void comments_add(struct profile_sink *sink, const struct reader_summary *summary,
                  const struct profile_facts *facts, uint32_t unnamed_modules);

#endif
