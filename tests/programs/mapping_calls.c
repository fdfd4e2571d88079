/* Calls for memory that succeed and fail, before the profiler has started and after. As a library,
 * it makes the early calls, and counts the later ones that reach it. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void make_calls(void);
extern int calls_passed_on;

#ifdef LIBRARY
int calls_passed_on;

void *mmap64(void *hint, size_t size, int protection, int flags, int descriptor, off_t offset) {
    calls_passed_on++;
    return (void *)syscall(SYS_mmap, hint, size, protection, flags, descriptor, offset);
}

static void show(int failed) {
    char line[32];
    int length = snprintf(line, sizeof line, "%d %d\n", failed, errno);
    write(STDOUT_FILENO, line, (size_t)length);
    errno = EDOM;
}

__attribute__((constructor)) void make_calls(void) {
    errno = EDOM;
    for (int i = 0; i < 40; i++) {
        char *memory = mmap(NULL, 100, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        show(memory == MAP_FAILED);
        show(munmap(memory + 1, 100));
        show(munmap(memory, 100));
    }
    show(mmap(NULL, 100, PROT_READ, MAP_PRIVATE, -1, 0) == MAP_FAILED);
    show(sbrk(INTPTR_MAX) == (void *)-1);
    char *before = sbrk(24);
    show(sbrk(-24) != before + 24 || sbrk(0) != before);
}
#else
int main(void) {
    make_calls();
    int before = calls_passed_on;
    (void)mmap64(NULL, 100, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("passed on: %d\n", calls_passed_on - before);
    return 0;
}
#endif
