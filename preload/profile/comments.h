/* What a profile says about its process, and about what is missing from it.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_COMMENTS_H
#define HEAPPROF_PROFILE_COMMENTS_H

#include "ledger/reader.h"
#include "profile/dictionary.h"

/* What the ledger does not know. */
struct profile_facts {
    const char *reason;  /* for the dump, in one word */
    const char *warning; /* a sentence for the reader, or NULL */
    uint64_t time;       /* calendar nanoseconds */
    uint64_t uptime;     /* nanoseconds */
    uint64_t resident_bytes;
    uint64_t own_bytes;
    uint32_t unnamed_modules;
};

void comments_add(Pprof__Profile *profile, struct dictionary *dictionary,
                  const struct reader_summary *summary, const struct profile_facts *facts);

#endif
