/* Two threads end the process at once. The first is stopped at the library's Nth system call after
 * it has begun to, until the second has ended the process or gone to sleep to wait for it. */
#include "scenario.h"

#include <semaphore.h>
#include <stdarg.h>

MALLOC_SITE(held)

static long (*real_syscall)(long number, ...);
static _Thread_local long calls_left;
static sem_t may_end, is_waiting;
static int others;

/* heapprof makes all its calls through this. */
long syscall(long number, ...) {
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) {
        words[i] = va_arg(list, long);
    }
    va_end(list);
    static _Thread_local int has_slept;
    if (number == SYS_clock_nanosleep && !has_slept++) {
        sem_post(&is_waiting);
    }
    if (calls_left > 0 && --calls_left == 0) {
        say("stopped");
        for (int i = 0; i < others; i++) {
            sem_post(&may_end);
            sem_wait(&is_waiting);
        }
    }
    real_syscall = real_syscall ? real_syscall : (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static void end_by(const char *way) {
    (strcmp(way, "exit") == 0 ? exit : strcmp(way, "quick_exit") == 0 ? quick_exit : _exit)(0);
}

static void *end_second(void *unused) {
    sem_wait(&may_end);
    end_by(arguments[1]);
    return unused;
}

/* Takes the first thread's way to end, the others' way, their number, and N. */
SCENARIO(end_together) {
    held(CERTAIN);
    sem_init(&may_end, 0, 0);
    sem_init(&is_waiting, 0, 0);
    others = (int)number_argument(2);
    for (int i = 0; i < others; i++) {
        start_thread(end_second, NULL);
    }
    calls_left = number_argument(3);
    end_by(arguments[0]);
}
