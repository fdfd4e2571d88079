/* Where the verbs that make a file put it. */
#ifndef HEAPPROF_CLI_OUTPUT_H
#define HEAPPROF_CLI_OUTPUT_H

#include "cli/options.h"
#include "model/profile.h"

/* -o if it is given. Otherwise `usual` on a terminal, and standard output anywhere else. */
const char *output_path(const struct request *request, const char *usual);

/* Fails if that is one of the files that the request reads. */
bool output_spares_inputs(const struct request *request, const char *path);

/* Refuses to write it to a terminal. */
bool output_write_profile(const struct profile *profile, const char *path);

/* Says on a terminal that the file is there. */
void output_announce(const char *path);

#endif
