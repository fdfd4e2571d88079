/* The live view of `watch` and `run --watch`: on a terminal a screen, and elsewhere plain lines. */
#ifndef HEAPPROF_WATCH_WATCH_H
#define HEAPPROF_WATCH_WATCH_H

#include "watch/screen.h"

#define WATCH_USUAL_LINES 5

/* Set the first two fields of `lookout`, and the next two of this. Leave the rest zeroed. */
struct watch {
    struct lookout lookout;
    uint64_t period; /* between updates */
    size_t limit;    /* of the sites in plain lines */
    bool has_screen;
    struct canvas canvas;
    struct screen_state state;
    uint64_t suspended_until; /* on the monotonic clock */
    int signals, stop;        /* descriptors, or -1 */
    pthread_t thread;
};

/* Shows the view until the user quits or a signal ends it. Plain lines end with the processes. */
void watch_run(struct watch *watch);

/* These do the same on a thread, for a caller that has blocked all signals and takes them itself.
 */
bool watch_start(struct watch *watch);
void watch_stop(struct watch *watch);

#endif
