/* Whose code each frame of a view is: the user's, a library's or a runtime's. docs/command.md gives
 * the rules in words. */
#ifndef HEAPPROF_ANALYSIS_ORIGIN_H
#define HEAPPROF_ANALYSIS_ORIGIN_H

#include "analysis/script.h"
#include "support/keyed.h"

enum origin {
    ORIGIN_NOT_YET_KNOWN,
    ORIGIN_WRAPPER,    /* a runtime, or a function that allocates only on behalf of its caller */
    ORIGIN_LIBRARY,    /* a shared library that somebody else wrote */
    ORIGIN_DEPENDENCY, /* somebody else's source, compiled into the user's code */
    ORIGIN_UNNAMED,    /* the user's code, known only by its address */
    ORIGIN_USER,
};

struct origins {
    const struct view *view;
    const struct pattern *wrappers;
    const char *program; /* its path, as frames have it */
    bool program_is_interpreter;
    struct keyed library_numbers;
    VECTOR(struct library_facts) libraries;
    uint8_t *of_frames, *ranks;
};

/* `wrappers` are the user's additions, or NULL. */
struct origins origin_begin(const struct view *view, const struct pattern *wrappers);
void origin_end(struct origins *origins);

/* `frame` is an index into the view's frames. */
enum origin origin_of(struct origins *origins, uint32_t frame);
/* A function that the user has named as a wrapper is SCRIPT_RUNTIME. */
static inline enum script_rank origin_rank(const struct origins *origins, uint32_t frame) {
    return origins->ranks[frame];
}
/* Whether a file holds code that somebody else wrote, whatever its functions are called. */
bool origin_is_foreign(const struct origins *origins, const char *library);
/* Whether a file is the program, or the library that holds the body of it. */
bool origin_is_program(const struct origins *origins, const char *library);

bool origin_lacks_name(const struct frame *frame);
/* Whether a file lies where the system's packages are installed. */
bool origin_is_packaged(const char *path);
/* Whether a library is named like one that programs open, and do not link with. */
bool origin_is_plugin(const char *library);

#endif
