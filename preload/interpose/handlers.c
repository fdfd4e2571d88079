/* The constructor, and the handlers that it has libc call at a fork and at the exit. */
#include "bind/operator_symbols.h"
#include "runtime/gauge_watch.h"
#include "runtime/handover.h"
#include "runtime/startup.h"
#include "runtime/triggers.h"
#include "sample/countdown.h"
#include "sample/process.h"

#include <pthread.h>
#include <stdlib.h>

/* Threads that exit at once share libc's list of handlers. Each takes the next one off it, and the
 * thread that finds none left ends the process. So until the dump is over, each of these two puts
 * itself back for the next thread to wait in. Spare copies cover the moment before it has. */
#define EXIT_HANDLER_COPIES 3

static void at_exit(int status, void *argument) {
    (void)status, (void)argument;
    if (triggers_exit_is_pending()) {
        on_exit(at_exit, NULL);
        triggers_at_exit();
    }
}

static void at_quick(void) {
    if (triggers_exit_is_pending()) {
        at_quick_exit(at_quick);
        triggers_at_exit();
    }
}

static void before_fork(void) {
    gauge_watch_before_fork();
    process_before_fork();
    handover_note_fork();
}

static void after_fork_in_parent(void) {
    process_after_fork_in_parent();
    gauge_watch_after_fork_in_parent();
}

static void after_fork_in_child(void) {
    process_after_fork_in_child();
    countdown_reset();
    gauge_watch_begin_process();
}

/* Registering takes locks in libc, which the caller of a first malloc may hold. That is why it
 * waits for the constructor. */
__attribute__((constructor)) static void register_handlers(void) {
    bool profiling = startup_ensure();
    operator_symbols_withdraw_referenced();
    if (!profiling) {
        return;
    }
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    gauge_watch_begin_process();
    for (int i = 0; i < EXIT_HANDLER_COPIES; i++) {
        /* Unlike atexit, this runs after every library's destructors, which may free. */
        on_exit(at_exit, NULL);
        at_quick_exit(at_quick);
    }
}
