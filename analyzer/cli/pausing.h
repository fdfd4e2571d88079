/* What the verbs that pause a process have in common. */
#ifndef HEAPPROF_CLI_PAUSING_H
#define HEAPPROF_CLI_PAUSING_H

#include "cli/options.h"
#include "target/still_taking.h"

/* Reads --max-pause, and checks the other options, so that nothing is found wrong only after the
 * pause. `out` is the file to write, or NULL. */
bool pausing_check_options(const struct request *request, const char *out,
                           struct still_limits *limits);

#endif
