/* jemalloc's own entry points, alone and mixed with the standard ones. They are weak, as in a
 * program that probes for them. */
#include "scenario.h"

#include <jemalloc/jemalloc.h>

#pragma weak mallocx
#pragma weak rallocx
#pragma weak xallocx
#pragma weak dallocx
#pragma weak sdallocx

#define SIZE CERTAIN

MALLOC_SITE(by_malloc)

SITE char *by_mallocx(int flags) {
    return mallocx(SIZE, flags);
}

SITE char *by_rallocx(void *block, size_t size, int flags) {
    return rallocx(block, size, flags);
}

SITE size_t by_xallocx(void *block, size_t size) {
    return xallocx(block, size, 0, 0);
}

SCENARIO(probe) {
    printf("%d\n", mallocx != NULL);
}

SCENARIO(mix) {
    by_mallocx(0);
    free(by_mallocx(0));
    dallocx(by_mallocx(0), 0);
    sdallocx(by_mallocx(MALLOCX_TCACHE_NONE), SIZE, MALLOCX_TCACHE_NONE);
    dallocx(by_malloc(SIZE), 0);
    sdallocx(by_malloc(SIZE), SIZE, 0);

    int flags = MALLOCX_ALIGN(65536) | MALLOCX_ZERO;
    char *block = by_mallocx(flags);
    CHECK((uintptr_t)block % 65536 == 0 && block[SIZE - 1] == 0);
    block[5] = 5;
    CHECK(!by_rallocx(block, SIZE_MAX / 4, 0));
    block = by_rallocx(block, 2 * SIZE, flags);
    CHECK((uintptr_t)block % 65536 == 0 && block[5] == 5 && block[2 * SIZE - 1] == 0);
}

SCENARIO(resize_in_place) {
    void *block = by_malloc(2 * SIZE);
    CHECK(by_xallocx(block, SIZE_MAX / 4) == 2 * SIZE);
    dump_to("refused.pb.gz");
    CHECK(by_xallocx(block, SIZE) == SIZE);
}
