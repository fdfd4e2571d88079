/* The command line. Every verb takes some of one set of options. */
#ifndef HEAPPROF_CLI_OPTIONS_H
#define HEAPPROF_CLI_OPTIONS_H

#include "support/error.h"
#include "support/memory.h"

#include <stdint.h>

enum option {
    OPTION_OUTPUT,
    OPTION_FOR,
    OPTION_HZ,
    OPTION_WALL,
    OPTION_EVENT,
    OPTION_RATE,
    OPTION_OUT,
    OPTION_EVERY,
    OPTION_KEEP,
    OPTION_HTTP,
    OPTION_WATCH,
    OPTION_LOG,
    OPTION_LEAK_CHECK,
    OPTION_ERROR_EXITCODE,
    OPTION_WRITE_SUPPRESSIONS,
    OPTION_CUM,
    OPTION_BY,
    OPTION_SOURCE_DIR,
    OPTION_NO_SOURCE,
    OPTION_SUPPRESSIONS,
    OPTION_FAIL,
    OPTION_NORMALIZE,
    OPTION_BASE,
    OPTION_FOLDED,
    OPTION_INVERT,
    OPTION_HEAP_ONLY,
    OPTION_MAX_INUSE,
    OPTION_MAX_PEAK,
    OPTION_MAX_ALLOCS,
    OPTION_MAX_MAPPED,
    OPTION_MAX_INCREASE,
    OPTION_MAX_UNREACHABLE,
    OPTION_MAX_PAUSE,
    OPTION_TREE,
    OPTION_BLAME,
    OPTION_WRAPPER,
    OPTION_HIDE,
    OPTION_SHOW_INTERPRETER,
    OPTION_DEPTH,
    OPTION_SAMPLE_INDEX,
    OPTION_FOCUS,
    OPTION_IGNORE,
    OPTION_LIMIT,
    OPTION_JSON,
    OPTION_DEBUG_DIR,
    OPTION_SYSROOT,
    OPTION_NO_SYMBOLIZE,
    OPTION_HELP,
    OPTION_COUNT,
};

#define WITH(option) (UINT64_C(1) << OPTION_##option)
#define WITH_SYMBOLS (WITH(DEBUG_DIR) | WITH(SYSROOT))
#define WITH_CUTTING (WITH(BLAME) | WITH(WRAPPER) | WITH(HIDE))
#define WITH_READING                                                                               \
    (WITH(SHOW_INTERPRETER) | WITH(FOCUS) | WITH(IGNORE) | WITH_SYMBOLS | WITH(NO_SYMBOLIZE))

typedef VECTOR(const char *) word_vector;

struct request {
    const struct verb *verb;
    word_vector operands;             /* followed by a NULL */
    word_vector values[OPTION_COUNT]; /* one for each time that it was given */
    bool has_command;                 /* the operands are one */
};

struct verb {
    const char *name;
    const char *operands;
    const char *summary;
    const char *details;
    const char *example;
    uint64_t options;
    bool takes_command;     /* the first operand then ends the options */
    bool takes_pid_instead; /* unless it is a number */
    size_t fewest_operands, most_operands;
    enum status (*run)(const struct request *request);
};

/* Free the request after a failure too. */
bool options_parse(struct request *request, const struct verb *verb, char **words);
void options_free(struct request *request);
void options_print_help(const struct verb *verb);

/* Returns the last value, or NULL if the option was not given. A switch's value is empty. */
const char *options_value(const struct request *request, enum option option);
/* Returns the option's name without its leading dashes. */
const char *options_name(enum option option);
/* Sets `limit` from -n. Without -n it is `usual`, or no limit for JSON. A value of 0 means no
 * limit. */
bool options_limit(const struct request *request, size_t usual, size_t *limit);
/* Sets `nanoseconds` from an option that takes a time above 0, if that is given. */
bool options_duration(const struct request *request, enum option option, uint64_t *nanoseconds);
/* Sets `nanoseconds` from --every, if that is given. */
bool options_period(const struct request *request, uint64_t *nanoseconds);

#endif
