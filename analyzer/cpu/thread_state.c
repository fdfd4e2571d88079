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

static bool names_a_lock(const char *name) {
    const char *word = name;
    while ((word = strcasestr(word, "lock")) && word > name && *word == 'l' &&
           strchr("bBcC", word[-1])) {
        word++;
    }
    return word;
}

static const struct location *location_at(const struct profile *profile, const uint32_t *stack,
                                          uint32_t depth) {
    return &profile->locations.items[stack[depth]];
}

static const char *name_at(const struct profile *profile, const uint32_t *stack, uint32_t depth) {
    return profile->lines.items[location_at(profile, stack, depth)->first_line].function;
}

/* A stripped CPython has no name for the function that takes its global lock. */
static bool takes_pythons_lock(const struct profile *profile, const uint32_t *stack,
                               uint32_t depth) {
    return depth >= 2 && strcmp(name_at(profile, stack, depth), "_PyEval_EvalFrameDefault") == 0 &&
           strstr(name_at(profile, stack, depth - 2), "cond_timedwait") &&
           location_at(profile, stack, depth - 1)->mapping ==
               location_at(profile, stack, depth)->mapping;
}

enum thread_state thread_state_of_futex(const struct profile *profile, const uint32_t *stack,
                                        uint32_t depth) {
    /* A thread in these waits for work or for another thread, and not for a lock. */
    static const char *const idle[] = {
        "cond_wait", "cond_timedwait", "cond_clockwait", "join",           "barrier", "Condvar",
        "CondVar",   "4park",          "sleep",          "futex_unsigned", NULL};
    /* These locks of CPython and Java are built on a condition variable. */
    static const char *const locks[] = {"take_gil", "PyEval_RestoreThread", "PyEval_Acquire",
                                        "ObjectMonitor5enter", NULL};
    /* A semaphore is a lock only if its caller says so. */
    static const char *const semaphores[] = {"sem_wait", "sem_timedwait", "sem_clockwait", NULL};
    bool is_idle = false;
    bool is_semaphore = false;
    for (uint32_t i = 0; i < depth && i < TELLING_FRAMES; i++) {
        const char *name = name_at(profile, stack, i);
        if (has_any(name, locks) || takes_pythons_lock(profile, stack, i) ||
            (!is_idle && names_a_lock(name))) {
            return STATE_LOCK;
        }
        if (i < 2 && strstr(name, "poll")) {
            return STATE_IO;
        }
        is_idle |= has_any(name, idle);
        is_semaphore |= has_any(name, semaphores);
    }
    return is_idle || is_semaphore ? STATE_SLEEP : STATE_LOCK;
}

const char *thread_state_name(enum thread_state state) {
    static const char *const names[] = {STATE_NAME_RUNNING, STATE_NAME_LOCK, STATE_NAME_IO,
                                        STATE_NAME_SLEEP};
    return names[state];
}
