/* jemalloc's own entry points, alone and mixed with the standard ones. They are weak, as in a
 * program that probes for them. */
#include "scenario.h"

#include <jemalloc/jemalloc.h>

#pragma weak mallocx
#pragma weak rallocx
#pragma weak xallocx
#pragma weak dallocx
#pragma weak sdallocx

MALLOC_SITE(by_malloc)

SITE char *by_mallocx(size_t size, int flags) {
    return mallocx(size, flags);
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

static void mix_once(size_t size) {
    by_mallocx(size, 0);
    free(by_mallocx(size, 0));
    dallocx(by_mallocx(size, 0), 0);
    sdallocx(by_mallocx(size, MALLOCX_TCACHE_NONE), size, MALLOCX_TCACHE_NONE);
    dallocx(by_malloc(size), 0);
    sdallocx(by_malloc(size), size, 0);

    int flags = MALLOCX_ALIGN(65536) | MALLOCX_ZERO;
    char *block = by_mallocx(size, flags);
    CHECK((uintptr_t)block % 65536 == 0 && block[size - 1] == 0);
    block[5] = 5;
    CHECK(!by_rallocx(block, SIZE_MAX / 4, 0));
    block = by_rallocx(block, 2 * size, flags);
    CHECK((uintptr_t)block % 65536 == 0 && block[5] == 5 && block[2 * size - 1] == 0);
}

SCENARIO(mix) {
    for (long round = rounds_asked_for(); round > 0; round--) {
        mix_once((size_t)number_argument(0));
    }
}

SCENARIO(resize_in_place) {
    static void *blocks[10000];
    size_t size = (size_t)number_argument(0);
    long count = rounds_asked_for();
    CHECK(count <= (long)(sizeof blocks / sizeof *blocks));
    for (long i = 0; i < count; i++) {
        blocks[i] = by_malloc(2 * size);
        CHECK(by_xallocx(blocks[i], SIZE_MAX / 4) == 2 * size);
    }
    dump_to("refused.pb.gz");
    for (long i = 0; i < count; i++) {
        CHECK(by_xallocx(blocks[i], size) == size);
    }
}
