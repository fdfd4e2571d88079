/* The mappings and locations of a profile. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_LOCATIONS_H
#define HEAPPROF_PROFILE_LOCATIONS_H

#include "profile/dictionary.h"
#include "profile/snapshot.h"

/* Adds every module's mappings, and makes room for the locations. */
void locations_start(Pprof__Profile *profile, struct dictionary *dictionary,
                     struct snapshot *snapshot);

/* Sets the sample's stack, for which it must have room, adding the locations that are new. */
void locations_set_stack(Pprof__Profile *profile, struct dictionary *dictionary,
                         struct snapshot *snapshot, const struct site_reading *site,
                         Pprof__Sample *sample);

#endif
