/* The command's verbs. Each is defined in a file of its own. */
#ifndef HEAPPROF_CLI_VERBS_H
#define HEAPPROF_CLI_VERBS_H

#include "cli/options.h"

extern const struct verb VERB_SYMBOLIZE, VERB_TOP, VERB_LIST, VERB_LEAKS, VERB_CHURN, VERB_DIFF;
extern const struct verb VERB_FLAME, VERB_REPORT, VERB_CHECK, VERB_RUN, VERB_DUMP, VERB_SERVE;
extern const struct verb VERB_SCAN, VERB_MEMORY, VERB_WATCH, VERB_ATTACH, VERB_CPU, VERB_THREADS;

#endif
