// Functions for which gcc records no mangled name, all inlined. Each allocates a size of its own.
#include "scenario.h"

#define ALWAYS __attribute__((always_inline))
#define ALLOCATE(size) CHECK(keep = malloc(size))

static void *volatile keep;

namespace {
inline ALWAYS void load() {
    ALLOCATE(1001);
}

template <typename Item> struct Shelf { ALWAYS void load(); };

template <typename Item> inline void Shelf<Item>::load() {
    ALLOCATE(1002);
}
} // namespace

namespace shop {
static inline ALWAYS void load() {
    ALLOCATE(1003);
}

extern "C" inline ALWAYS void shop_load() {
    ALLOCATE(1004);
}

UNTOUCHED void open(int times) {
    for (int i = 0; i < times; i++) {
        [](size_t size) ALWAYS {
            ALLOCATE(size);
        }(1005);
    }
}
} // namespace shop

SCENARIO(local_names) {
    load();
    Shelf<int>().load();
    shop::load();
    shop::shop_load();
    shop::open(1);
    [](size_t size) ALWAYS {
        ALLOCATE(size);
    }(1006);
}
