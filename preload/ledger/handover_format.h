/* What `heapprof run` and the library tell each other. Both are of the same release.
 *
 * As a process begins, it puts its ledger into shared memory and sends that to the socket of `run`,
 * in one packet. Only a System V segment gets an answer: a byte, once it is attached. */
#ifndef HEAPPROF_LEDGER_HANDOVER_FORMAT_H
#define HEAPPROF_LEDGER_HANDOVER_FORMAT_H

#include <stdint.h>

/* HEAPPROF_RUN holds these numbers in decimal, each followed by a comma, and then the socket's
 * name. That name is abstract. If it can be, it is a file too, for processes in other network
 * namespaces. */
enum handover_field {
    HANDOVER_PID,
    HANDOVER_NETWORK, /* from sharing_network_id */
    HANDOVER_COMMITS, /* 1 if the kernel does not overcommit */
    HANDOVER_FILTERS, /* from sharing_count_filters */
    HANDOVER_SECRET,  /* anyone can connect, so this tells the run's own processes */
    HANDOVER_FIELDS,
};

/* The memory's name is this, and then the pid of `run`. */
#define HANDOVER_LABEL "heapprof-ledger-for-"

struct handover_message {
    uint64_t secret;
    int32_t segment;         /* a System V id, or -1 if a descriptor comes with the message */
    uint32_t is_new_program; /* and not a forked child */
};

#endif
