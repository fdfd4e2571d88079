/* A second process that waits for ours to end, and then puts the terminal right. No handler of ours
 * could do that after SIGKILL, which a machine that is short of memory hands out freely.
 *
 * It also keeps what we write to stderr meanwhile, and prints it once the terminal can take it. */
#ifndef HEAPPROF_WATCH_WARDEN_H
#define HEAPPROF_WATCH_WARDEN_H

struct warden {
    int socket;      /* -1 if there is no warden */
    int true_errors; /* what stderr was, or -1 if it is unchanged */
};

/* Call this with the terminal in the modes that it will have. `give_back` runs in a copy of this
 * process as it is now, if this one ends without dismissing the warden. */
void warden_start(struct warden *warden, void (*give_back)(void));
/* Call this once the terminal is right again. It waits until the warden has printed all. */
void warden_dismiss(struct warden *warden);

#endif
