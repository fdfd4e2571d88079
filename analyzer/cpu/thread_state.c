#include "cpu/thread_state.h"

#include "model/time_schema.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

/* What a futex is for shows within this many frames. */
#define TELLING_FRAMES 8
/* glibc's mutexes have this value while a thread waits for them, and its other locks at most 3. */
#define CONTENDED 2
#define LARGEST_LOCK_VALUE 3

static enum thread_state state_of_futex(const uint64_t *arguments) {
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    uint32_t value = (uint32_t)arguments[2];
    /* pthread_join has no name in a stripped libc. It waits for a thread's id to be cleared. */
    bool is_join = !(arguments[1] & FUTEX_PRIVATE_FLAG) && operation == FUTEX_WAIT_BITSET &&
                   value > LARGEST_LOCK_VALUE && value <= FUTEX_TID_MASK;
    bool is_mutex = operation == FUTEX_LOCK_PI || (operation == FUTEX_WAIT && value == CONTENDED);
    return is_join ? STATE_SLEEP : is_mutex ? STATE_LOCK : STATE_FUTEX;
}

enum thread_state thread_state_of_call(int64_t call,
                                       const uint64_t arguments[THREAD_STATE_ARGUMENTS]) {
    switch (call) {
    case SYS_futex:
        return state_of_futex(arguments);
    case SYS_restart_syscall:
        return STATE_FUTEX;
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
        return STATE_LOCK;
#ifdef __x86_64__
    case SYS_pause:
    case SYS_vfork:
#endif
    case SYS_clone:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_wait4:
    case SYS_waitid:
        return STATE_SLEEP;
#ifdef __x86_64__
    case SYS_select:
#endif
    case SYS_pselect6:
        return (int)arguments[0] == 0 ? STATE_SLEEP : STATE_IO;
#ifdef __x86_64__
    case SYS_poll:
#endif
    case SYS_ppoll:
        return arguments[1] == 0 ? STATE_SLEEP : STATE_IO;
    default:
        return STATE_IO;
    }
}

static bool has_any(const char *name, const char *const *words) {
    while (*words && !strstr(name, *words)) {
        words++;
    }
    return *words;
}

enum thread_state thread_state_of_futex(const struct profile *profile, const uint32_t *stack,
                                        uint32_t depth) {
    /* A thread in these waits for work or for another thread, and not for a lock. */
    static const char *const idle[] = {
        "cond_wait", "cond_timedwait", "cond_clockwait", "join",       "barrier", "Condvar",
        "CondVar",   "4park",          "notesleep",      "notetsleep", "sleep",   "futex_unsigned",
        NULL};
    /* Python's global lock is built on a condition variable. */
    static const char *const locks[] = {"take_gil", "PyEval_RestoreThread", "PyEval_Acquire", NULL};
    enum thread_state state = STATE_LOCK;
    for (uint32_t i = 0; i < depth && i < TELLING_FRAMES; i++) {
        const struct location *location = &profile->locations.items[stack[i]];
        const char *name = profile->lines.items[location->first_line].function;
        bool is_plain_lock = strstr(name, "lock") && !strstr(name, "clock");
        if (has_any(name, locks) || (is_plain_lock && state == STATE_LOCK)) {
            return STATE_LOCK;
        }
        state = has_any(name, idle) ? STATE_SLEEP : state;
    }
    return state;
}

const char *thread_state_name(enum thread_state state) {
    static const char *const names[] = {STATE_NAME_RUNNING, STATE_NAME_LOCK, STATE_NAME_IO,
                                        STATE_NAME_SLEEP};
    return names[state];
}
