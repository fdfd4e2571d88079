/* The forms of exec that take an array, wrapped only so that a ledger is not taken for that of a
 * process that was killed. Those that take a list cannot be forwarded as they are, and are left
 * alone. */
#include "runtime/handover.h"
#include "runtime/startup.h"
#include "runtime/state_file.h"

#include <unistd.h>

static void prepare(const char *path, char *const *environment) {
    if (startup_ensure()) {
        state_file_before_exec(environment);
        handover_note_exec(path);
    }
}

static int after_failure(int result) {
    handover_note_exec(NULL);
    return result;
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[]) {
    prepare(path, environment);
    return after_failure(next.execve(path, arguments, environment));
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[]) {
    prepare(name, environment);
    return after_failure(next.execvpe(name, arguments, environment));
}

EXPORT int fexecve(int descriptor, char *const arguments[], char *const environment[]) {
    prepare("a program", environment);
    return after_failure(next.fexecve(descriptor, arguments, environment));
}

EXPORT int execv(const char *path, char *const arguments[]) {
    prepare(path, environ);
    return after_failure(next.execv(path, arguments));
}

EXPORT int execvp(const char *name, char *const arguments[]) {
    prepare(name, environ);
    return after_failure(next.execvp(name, arguments));
}
