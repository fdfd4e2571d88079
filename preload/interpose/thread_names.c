/* The calls that name a thread. Asking the kernel for names instead would take a system call that
 * a sandbox may kill for. */
#include "base/system.h"
#include "runtime/startup.h"
#include "sample/thread_name.h"

#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

EXPORT int pthread_setname_np(pthread_t thread, const char *name) {
    startup_ensure();
    /* This comes first, since afterwards the thread may be gone. libc refuses a longer name. */
    if (strlen(name) < SYSTEM_THREAD_NAME_SIZE) {
        thread_name_set(thread, name);
    }
    return next.pthread_setname_np(thread, name);
}

/* Allocators call this as they start, so it must not start the library. */
EXPORT int prctl(int option, ...) {
    unsigned long words[4];
    va_list rest;
    va_start(rest, option);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = va_arg(rest, unsigned long);
    }
    va_end(rest);
    int result = next.prctl
                     ? next.prctl(option, words[0], words[1], words[2], words[3])
                     : (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
    if (option == PR_SET_NAME && result == 0) {
        /* The kernel reads no further either, so the text need not have an end. */
        char name[SYSTEM_THREAD_NAME_SIZE] = "";
        memcpy(name, (const char *)words[0], strnlen((const char *)words[0], sizeof name - 1));
        thread_name_set(pthread_self(), name);
    }
    return result;
}
