/* Turns walked frames into a profile's mappings and locations, with the names that a dump would
 * give them. */
#ifndef HEAPPROF_STACKS_FRAME_NAMES_H
#define HEAPPROF_STACKS_FRAME_NAMES_H

#include "profile/sink.h"
#include "stacks/code_map.h"

struct frame_names *frame_names_begin(const struct code_files *files);
/* The program with the most weight becomes the profile's first mapping. */
void frame_names_expect(struct frame_names *names, const uint64_t *frames, size_t count,
                        double weight);
/* Gives the sink the mappings, a location for each frame, and a warning of files without names. */
void frame_names_resolve(struct frame_names *names, struct profile_sink *sink);
uint32_t frame_names_location(const struct frame_names *names, uint64_t frame);
void frame_names_free(struct frame_names *names);

#endif
