/* The library maps memory by system calls, which ThreadSanitizer does not see. An address that one
 * thread has unmapped and another has been given would then look like a race. The linker sends
 * those calls here, and they go on through the functions that the sanitizer watches. */
#include <sys/mman.h>
#include <sys/syscall.h>

long real_syscall(long number, ...) __asm__("__real_syscall");
long visible_syscall(long number, long a, long b, long c, long d, long e,
                     long f) __asm__("__wrap_syscall");

long visible_syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_mmap) {
        return (long)mmap((void *)a, (size_t)b, (int)c, (int)d, (int)e, f);
    }
    return number == SYS_munmap ? munmap((void *)a, (size_t)b)
                                : real_syscall(number, a, b, c, d, e, f);
}
