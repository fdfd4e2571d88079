/* Preloaded behind heapprof, this makes the Nth call of one kind fail. FAULT is the number of a
 * system call, NTH says which, and the file `injected` appears if that one came. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static long call_kernel(long number, const long *arguments) {
    register long fourth __asm__("r10") = arguments[3];
    register long fifth __asm__("r8") = arguments[4];
    register long sixth __asm__("r9") = arguments[5];
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]),
                       "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return result;
}

static long call_or_fail(long number, const long *arguments) {
    static _Atomic long calls;
    long result;
    const char *fault = getenv("FAULT");
    const char *nth = getenv("NTH");
    /* The log is how a failure is reported, so that is spared. */
    int is_log = number == SYS_write && arguments[0] == STDERR_FILENO;
    if (fault && nth && number == atol(fault) && !is_log && ++calls == atol(nth)) {
        close(open("injected", O_WRONLY | O_CREAT, 0600));
        result = number == SYS_mmap ? -ENOMEM : -EIO;
    } else {
        result = call_kernel(number, arguments);
    }
    if (result < 0 && result > -4096) {
        errno = (int)-result;
        return -1;
    }
    return result;
}

/* heapprof makes all its calls through this. */
long syscall(long number, ...) {
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) {
        arguments[i] = va_arg(list, long);
    }
    va_end(list);
    return call_or_fail(number, arguments);
}

/* libunwind uses this, and glibc's malloc does not. */
void *mmap(void *start, size_t size, int protection, int flags, int descriptor, off_t offset) {
    const long arguments[] = {(long)start, (long)size, protection, flags, descriptor, offset};
    return (void *)call_or_fail(SYS_mmap, arguments);
}
