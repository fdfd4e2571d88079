#include "sample/fork_watch.h"

#include "base/clock.h"
#include "base/system.h"

#include <stdatomic.h>

bool fork_watch_is_needed;

/* Access is sequentially consistent, which costs little beside a system call. The owner is negative
 * while a thread wipes. */
static _Atomic pid_t owner;
/* A forked child lacks this page and a vfork child has it. The child may map something else there,
 * so the page holds a mark. It is NULL if the kernel cannot do that either. */
static uint64_t *_Atomic page;
static _Atomic uint64_t mark;

void fork_watch_begin(void) {
    uint64_t *fresh = system_map(SYSTEM_SMALLEST_PAGE);
    if (fresh && system_unmap_on_fork(fresh, SYSTEM_SMALLEST_PAGE)) {
        mark = *fresh = clock_calendar();
    } else if (fresh) {
        system_unmap(fresh, SYSTEM_SMALLEST_PAGE);
        fresh = NULL;
    }
    page = fresh;
    owner = system_process_id();
    fork_watch_is_needed = true;
}

enum fork_watch_finding fork_watch_check(void) {
    pid_t pid = system_process_id();
    pid_t seen = owner;
    if (seen == pid) {
        return FORK_WATCH_SAME;
    }
    const uint64_t *watched = page;
    if (!watched || seen == -pid) {
        return FORK_WATCH_UNKNOWN;
    }
    if (system_is_readable((uintptr_t)watched) && *watched == mark) {
        /* Another thread may have just mapped it, and then it has wiped the state too. */
        return FORK_WATCH_SAME;
    }
    return atomic_compare_exchange_strong(&owner, &seen, -pid) ? FORK_WATCH_FORKED
                                                               : FORK_WATCH_UNKNOWN;
}
