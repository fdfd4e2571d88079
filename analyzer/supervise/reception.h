/* Where the processes of a run hand their ledgers over (ledger/handover_format.h). A thread takes
 * them in at once, since a process that finds the socket's queue full has to wait. */
#ifndef HEAPPROF_SUPERVISE_RECEPTION_H
#define HEAPPROF_SUPERVISE_RECEPTION_H

#include "support/memory.h"
#include "target/ledger_source.h"

#include <pthread.h>
#include <sys/un.h>

struct arrival {
    pid_t pid;       /* as we know it, whatever namespace the process is in */
    uint64_t number; /* in the order of arrival */
    bool is_new_program;
    struct ledger_source source;
};

typedef VECTOR(struct arrival) arrival_vector;

struct reception {
    char invitation[200]; /* the value for HEAPPROF_RUN */
    uint64_t secret;
    struct sockaddr_un file; /* its path is empty if there is none */
    int listeners[2];        /* by the abstract name and by the file; each may be -1 */
    int events;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* for the rest */
    VECTOR(int) callers;  /* connected, and have sent nothing yet */
    arrival_vector arrivals;
    uint64_t last_number;
    size_t descriptors, most_descriptors; /* of ledgers */
    size_t unreadable;                    /* ledgers that were sent and could not be taken */
    bool is_holding_back, is_closing;
};

/* Processes can hand over from here on. Close the reception after a failure too. */
bool reception_open(struct reception *reception);
/* Call this once the program has started, since it raises a limit and starts a thread. */
void reception_start(struct reception *reception);
/* While this is set, new processes wait. */
void reception_hold_back(struct reception *reception, bool holds_back);
/* Refuses further processes. Those that have come can still be taken. */
void reception_stop(struct reception *reception);
void reception_close(struct reception *reception);

/* Moves all that have come to `arrivals`, whose items the caller frees. Returns false if others may
 * be waiting. */
bool reception_take(struct reception *reception, arrival_vector *arrivals);
void reception_release(struct reception *reception, const struct arrival *arrival);

#endif
