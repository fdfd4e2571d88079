/* The forms of exec that take an array, wrapped only so that a state file is not left behind. Those
 * that take a list cannot be forwarded as they are, and are left alone. */
#include "runtime/startup.h"
#include "runtime/state_file.h"

#include <unistd.h>

static void prepare(char *const *environment) {
    if (startup_ensure()) {
        state_file_before_exec(environment);
    }
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[]) {
    prepare(environment);
    return next.execve(path, arguments, environment);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[]) {
    prepare(environment);
    return next.execvpe(name, arguments, environment);
}

EXPORT int fexecve(int descriptor, char *const arguments[], char *const environment[]) {
    prepare(environment);
    return next.fexecve(descriptor, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[]) {
    prepare(environ);
    return next.execv(path, arguments);
}

EXPORT int execvp(const char *name, char *const arguments[]) {
    prepare(environ);
    return next.execvp(name, arguments);
}
