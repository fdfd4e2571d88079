/* Programs that want huge pages for their code have a library map new memory over it, and then copy
 * the code back. Some linkers put the unwind tables into the same segment. */
#include "site.h"

#include <string.h>
#include <sys/mman.h>

int move_text(char *start, size_t size, char *copy, int protection);

#ifdef LIBRARY
int move_text(char *start, size_t size, char *copy, int protection) {
    memcpy(copy, start, size);
    if (mmap(start, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != start ||
        mprotect(start, size, PROT_READ | PROT_WRITE) != 0) {
        return 1;
    }
    memcpy(start, copy, size);
    __builtin___clear_cache(start, start + size);
    return mprotect(start, size, PROT_READ | PROT_EXEC);
}
#else
extern char __executable_start[], etext[]; /* NOLINT(bugprone-reserved-identifier): the linker's */

MALLOC_SITE(held)

SITE int set_up(int protection) {
    static char copy[MIB];
    /* The tables follow the code, on the same page in a program as small as this. */
    size_t size = ((size_t)(etext - __executable_start) + 4095) / 4096 * 4096;
    return move_text(__executable_start, size, copy, protection) != 0 || !held(CERTAIN);
}

/* Takes the protection that the new memory has at first. */
int main(int count, char **words) {
    return count != 2 || set_up((int)strtol(words[1], NULL, 0));
}
#endif
