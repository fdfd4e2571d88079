/* Putting what marking has found into a profile, as docs/profile.md describes it. */
#ifndef HEAPPROF_SCAN_FINDINGS_H
#define HEAPPROF_SCAN_FINDINGS_H

#include "model/profile.h"
#include "scan/roots.h"

typedef VECTOR(uint32_t) row_vector;

/* Returns the profile's sample for each row as samples.h numbers them. Free the items. */
row_vector findings_list_rows(const struct profile *profile);
void findings_add_note(struct profile *profile, struct sample *sample, struct note note);
/* Returns what stands for the stack of blocks of up to 2 to this power. */
const char *findings_name_size(unsigned size_class);

/* Adds the two sample types and the notes to a profile that was made from the samples' ledger. */
bool findings_add_to_rows(struct profile *profile, const struct samples *samples,
                          const struct roots *roots);

/* Adds rows by root and by size to an empty profile, for a process that has no ledger. */
void findings_add_without_stacks(struct profile *profile, const struct marker *marker,
                                 const struct roots *roots);

#endif
