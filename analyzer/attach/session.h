/* The processes that one `heapprof attach` profiles. Those that are profiled already are only read.
 * Only the main thread may call these. */
#ifndef HEAPPROF_ATTACH_SESSION_H
#define HEAPPROF_ATTACH_SESSION_H

#include "attach/attachment.h"
#include "model/profile.h"
#include "symbols/symbolizer.h"

struct session_member {
    pid_t pid;
    struct attachment *attachment; /* NULL if it is only read, and once the session has ended */
    int root;                      /* a descriptor of its root directory, or -1 */
    bool has_ended;
    struct ledger_copy copy; /* the last that could be made */
};

struct session {
    VECTOR(struct session_member) members;
    size_t attached, failures;
    sigset_t stops;
};

/* Blocks the signals that end a session. Fails if there is no member, and else only warns of the
 * processes that are left out. Free the session after a failure too. */
bool session_begin(struct session *session, pid_t root, bool takes_all, struct sampling sampling);
/* Returns after so many nanoseconds, at such a signal, or when all the members have ended. */
void session_wait(struct session *session, uint64_t duration);
/* Copies each member's ledger, and detaches. */
void session_end(struct session *session);
/* Call this after session_end. Returns NULL on failure. The caller frees the profile. */
struct profile *session_profile(const struct session_member *member, struct symbolizer *symbolizer);
void session_free(struct session *session);

#endif
