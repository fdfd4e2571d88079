/* Where the verbs that make a file put it. */
#ifndef HEAPPROF_CLI_OUTPUT_H
#define HEAPPROF_CLI_OUTPUT_H

#include "cli/options.h"
#include "model/profile.h"

/* Returns the value of -o. Without -o, returns `usual` if standard output is a terminal, and "-" if
 * it is not. */
const char *output_path(const struct request *request, const char *usual);

bool output_is_directory(const char *path);

/* Fails if `path` is one of the files that the request reads. */
bool output_spares_inputs(const struct request *request, const char *path);

/* Writes the profile to `path`, but refuses to write it to a terminal. */
bool output_write_profile(const struct profile *profile, const char *path);

/* Says that the file was written, if stderr is a terminal. */
void output_announce(const char *path);

#endif
