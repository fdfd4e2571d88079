/* Loses five blocks, for a leak checker to find. */
#include "site.h"

#include <string.h>

SITE void lose(size_t size) {
    memset(malloc(size), 0, size);
}

/* A checker takes whatever earlier calls have left on the stack for pointers. */
SITE void wipe_stack(void) {
    char room[64 * KIB];
    explicit_bzero(room, sizeof room);
}

int main(void) {
    for (int i = 0; i < 5; i++) {
        lose(1000);
    }
    wipe_stack();
    return 0;
}
