/* Like mimalloc from 2.1.4 on, this allocator has a strdup and a strndup that do not call malloc by
 * its public name. It is linked to an older mimalloc, which does the work. */
#include <mimalloc.h>
#include <stdlib.h>
#include <string.h>

void *malloc(size_t size) {
    return mi_malloc(size);
}

char *strdup(const char *text) {
    return mi_strdup(text);
}

char *strndup(const char *text, size_t limit) {
    return mi_strndup(text, limit);
}
