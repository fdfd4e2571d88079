#include "unwind/fork_gate.h"

#include "base/assertion.h"
#include "base/clock.h"
#include "base/compiler.h"
#include "base/system.h"

#include <stdatomic.h>

#define POLL_INTERVAL (CLOCK_MILLISECOND / 10)
/* All threads that wait on one fork share this limit, since the fork may itself be waiting for a
 * lock that one of them holds. */
#define POLLS_TO_ENTER 500
#define POLLS_TO_YIELD 100
#define POLLS_TO_CLOSE 10000

/* All access is sequentially consistent, since it is rare. `gate` counts forks in its high half,
 * and the threads inside libunwind in its low half. */
#define ONE_FORK (UINT64_C(1) << 32)
static _Atomic uint64_t gate;
static _Atomic uint32_t waiting;
static _Atomic uint32_t polls_made;
static bool disabled;
static THREAD_LOCAL struct {
    /* Other libraries' fork handlers allocate on the forking thread, which is not yet forking. */
    bool has_closed : 1;
    bool has_entered : 1;
} thread;

static bool try_to_enter(void) {
    uint64_t state = atomic_load(&gate);
    while (state / ONE_FORK <= (thread.has_closed ? 1 : 0)) {
        if (atomic_compare_exchange_weak(&gate, &state, state + 1)) {
            thread.has_entered = true;
            return true;
        }
    }
    return false;
}

bool fork_gate_enter(void) {
    if (disabled || try_to_enter()) {
        return !disabled;
    }
    bool entered = false;
    atomic_fetch_add(&waiting, 1);
    for (unsigned polls = 0;
         !entered && polls < POLLS_TO_ENTER && atomic_load(&polls_made) < POLLS_TO_ENTER; polls++) {
        atomic_fetch_add(&polls_made, 1);
        system_sleep(POLL_INTERVAL);
        entered = try_to_enter();
    }
    atomic_fetch_sub(&waiting, 1);
    return entered;
}

void fork_gate_leave(void) {
    ASSERT(atomic_load(&gate) % ONE_FORK != 0);
    atomic_fetch_sub(&gate, 1);
    thread.has_entered = false;
}

bool fork_gate_is_entered(void) {
    return thread.has_entered;
}

void fork_gate_close(void) {
    /* Waiting threads go first. Otherwise threads that fork by turns would keep the gate closed. */
    for (unsigned polls = 0; atomic_load(&waiting) != 0 && polls < POLLS_TO_YIELD; polls++) {
        system_sleep(POLL_INTERVAL);
    }
    thread.has_closed = true;
    atomic_fetch_add(&gate, ONE_FORK);
    for (unsigned polls = 0; atomic_load(&gate) % ONE_FORK != 0 && polls < POLLS_TO_CLOSE;
         polls++) {
        system_sleep(POLL_INTERVAL);
    }
}

void fork_gate_open(void) {
    atomic_fetch_sub(&gate, ONE_FORK);
    atomic_store(&polls_made, 0);
    thread.has_closed = false;
}

void fork_gate_inherit(void) {
    disabled |= atomic_exchange(&gate, 0) % ONE_FORK != 0;
    atomic_store(&waiting, 0);
    atomic_store(&polls_made, 0);
    thread.has_closed = false;
}
