/* From the files and options on a command line to what the analyses take. */
#ifndef HEAPPROF_CLI_INPUTS_H
#define HEAPPROF_CLI_INPUTS_H

#include "analysis/view.h"
#include "cli/options.h"
#include "dump/dump_files.h"
#include "formats/suppressions.h"
#include "symbols/symbolizer.h"

enum inputs_use {
    INPUTS_LATEST, /* the last dump of each process; files that name no process add up */
    INPUTS_SERIES, /* every dump; files that name no process are dumps of one */
    INPUTS_PAIR,   /* two files that stay apart, in the order given, with names made comparable */
};

/* All zeros is empty. */
struct inputs {
    series_vector processes;
    struct value_type type; /* --sample-index, or the default */
    struct pattern wrappers;
    struct suppressions suppressions;
    /* Set these two before loading. */
    bool wants_runtime_lines, is_symbolized;
    VECTOR(struct profile *) profiles;
};

/* With no paths, reads the default file. Free the inputs after a failure too. */
bool inputs_load(struct inputs *inputs, const struct request *request, const char *const *paths,
                 size_t count, enum inputs_use use);
/* The request's operands, or with --base a pair: its one operand, and then the base. */
bool inputs_load_with_base(struct inputs *inputs, const struct request *request);
/* As inputs_load, for profiles that the caller has put in `profiles`. */
bool inputs_prepare(struct inputs *inputs, const struct request *request, enum inputs_use use);
void inputs_free(struct inputs *inputs);

/* Fails unless every profile has this sample type. */
bool inputs_require(const struct inputs *inputs, const char *type, const char *purpose);

/* It points into the request. */
bool inputs_debug_search(const struct request *request, struct debug_search *search);

/* Loads the request's operands, calls `work` and frees them. */
enum status inputs_run(const struct request *request, enum inputs_use use,
                       enum status (*work)(const struct request *, const struct inputs *));

#endif
