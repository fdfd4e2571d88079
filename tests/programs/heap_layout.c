/* Shows where in the heap its blocks are, and how large. It does without heapprof.h, whose search
 * for the library allocates when it fails. */
#include "many_sites.h"

#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    char *start = sbrk(0);
    for (unsigned i = 0; i < 2000; i++) {
        char *block = allocate_at(i, 1 + i * 7 % 3000);
        printf("%td %zu\n", block - start, malloc_usable_size(block));
    }
#if __GLIBC_PREREQ(2, 33)
    printf("%zu\n", mallinfo2().uordblks);
#else
    printf("%d\n", mallinfo().uordblks);
#endif
    return 0;
}
