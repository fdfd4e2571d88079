#include "base/placement.h"

#include <stdatomic.h>
#include <unistd.h>

/* The library lies among the kernel's own choices. Our area starts a sixteenth of its address below
 * that, which on x86-64 is 8 TiB, and so it is as random as they are. */
#define DISTANCE_DIVISOR 16
#define SIZE_DIVISOR 256
/* An emulator that loads us below this has no room to spare. */
#define LOWEST_USUAL_ADDRESS (UINT64_C(1) << 36)

static uintptr_t area_start, area_end;
/* Hints rise through the area, and then start again. Mapping memory costs far more than this does,
 * so access is sequentially consistent. */
static _Atomic uintptr_t next_hint;

static uintptr_t whole_pages(uintptr_t size) {
    uintptr_t page = (uintptr_t)getpagesize();
    return (size + page - 1) / page * page;
}

void placement_start(void) {
    uintptr_t library = (uintptr_t)&next_hint;
    if (library >= LOWEST_USUAL_ADDRESS) {
        next_hint = area_start = whole_pages(library - library / DISTANCE_DIVISOR);
        area_end = area_start + library / SIZE_DIVISOR;
    }
}

uintptr_t placement_take(size_t size) {
    if (size >= (area_end - area_start) / 2) {
        return 0;
    }
    uintptr_t seen = next_hint;
    uintptr_t hint;
    do {
        hint = seen + whole_pages(size) <= area_end ? seen : area_start;
    } while (!atomic_compare_exchange_weak(&next_hint, &seen, hint + whole_pages(size)));
    return hint;
}

/* Only the newest hint can be used again. That is enough for a dump, which unmaps in reverse order.
 */
void placement_give_back(uintptr_t start, size_t size) {
    if (area_start <= start && start < area_end) {
        atomic_compare_exchange_strong(&next_hint, &(uintptr_t){start + whole_pages(size)}, start);
    }
}
