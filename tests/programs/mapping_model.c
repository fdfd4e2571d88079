/* Random calls on one stretch of addresses, beside a model that has an entry for each page. */
#include "mapping_site.h"
#include "scenario.h"

#include <errno.h>
#include <stdbool.h>

enum { PAGES = 400, LONGEST = 40, CALLS_BETWEEN_DUMPS = 400, DUMPS = 8 };
enum owner { NOBODY, FIRST, SECOND, REMAPPED, OWNERS };

/* The kernel maps nothing this far down by itself, so the holes stay empty. */
static char *const BASE = (char *)0x2000000000;

static struct page {
    enum owner owner;
    int protection;
    long call; /* that mapped it */
} model[PAGES];

static size_t page_size;
static long call;
static unsigned long state;

MAPPING_SITE(first)
MAPPING_SITE(second)

SITE char *remapped(char *old, size_t old_pages, size_t pages, int flags, char *target) {
    return mremap(old, old_pages * page_size, pages * page_size, flags, target);
}

static size_t below(size_t limit) {
    return next_random(&state) % limit;
}

static char *address_of(size_t page) {
    return BASE + page * page_size;
}

/* The kernel rounds a size up. */
static size_t ragged_size(size_t pages) {
    return pages * page_size - below(2) * below(page_size);
}

static int any_protection(void) {
    return (int[]){PROT_NONE, PROT_READ, USABLE}[below(3)];
}

static void set(size_t start, size_t pages, enum owner owner, int protection) {
    for (size_t i = start; i < start + pages; i++) {
        model[i] = (struct page){owner, protection, call};
    }
}

static void map(size_t start, size_t pages) {
    enum owner owner = below(2) ? FIRST : SECOND;
    int protection = any_protection();
    CHECK((owner == FIRST ? first : second)(address_of(start), ragged_size(pages), protection,
                                            MAP_FIXED) == address_of(start));
    set(start, pages, owner, protection);
}

static void unmap(size_t start, size_t pages) {
    CHECK(munmap(address_of(start), ragged_size(pages)) == 0);
    set(start, pages, NOBODY, 0);
}

static void protect(size_t start, size_t most) {
    int protection = any_protection();
    size_t pages = 0;
    for (; pages < most && model[start + pages].owner != NOBODY; pages++) {
        model[start + pages].protection = protection;
    }
    size_t size = ragged_size(pages ? pages : most);
    int result = below(2) ? mprotect(address_of(start), size, protection)
                          : pkey_mprotect(address_of(start), size, protection, -1);
    CHECK(result == (pages ? 0 : -1));
}

static void fail(size_t start, size_t pages) {
    size_t size = pages * page_size;
    CHECK(munmap(address_of(start) + 1, size) == -1 && errno == EINVAL);
    CHECK(mprotect(address_of(start) + 1, size, PROT_NONE) == -1 && errno == EINVAL);
    CHECK(first(address_of(start) + 1, size, USABLE, MAP_FIXED) == MAP_FAILED && errno == EINVAL);
    CHECK(remapped(address_of(start), pages, 0, 0, NULL) == MAP_FAILED && errno == EINVAL);
}

/* mremap takes only pages that the kernel has as one region. */
static size_t alike(size_t start, size_t most) {
    size_t pages = 0;
    while (pages < most && model[start + pages].owner != NOBODY &&
           model[start + pages].call == model[start].call &&
           model[start + pages].protection == model[start].protection) {
        pages++;
    }
    return pages;
}

static void remap(size_t start, size_t most) {
    size_t old_pages = alike(start, most);
    size_t pages = 1 + below(LONGEST);
    size_t target = below(PAGES - LONGEST);
    if (old_pages == 0 || (target < start + LONGEST && start < target + LONGEST)) {
        return;
    }
    int flags = (int[]){0, MREMAP_MAYMOVE, MREMAP_MAYMOVE | MREMAP_FIXED,
                        MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP}[below(4)];
    pages = flags & MREMAP_DONTUNMAP ? old_pages : pages;
    char *memory = remapped(address_of(start), old_pages, pages, flags, address_of(target));
    if (memory == MAP_FAILED) {
        CHECK(flags == 0 && errno == ENOMEM);
        return;
    }
    if (memory != address_of(start) && memory != address_of(target)) {
        memory = remapped(memory, pages, pages, MREMAP_MAYMOVE | MREMAP_FIXED, address_of(target));
    }
    int protection = model[start].protection;
    set(start, flags & MREMAP_DONTUNMAP ? 0 : old_pages, NOBODY, 0);
    set((size_t)(memory - BASE) / page_size, pages, REMAPPED, protection);
}

static void print_model(void) {
    size_t bytes[OWNERS] = {0};
    for (size_t i = 0; i < PAGES; i++) {
        CHECK((msync(address_of(i), page_size, MS_ASYNC) == 0) == (model[i].owner != NOBODY));
        bytes[model[i].owner] += model[i].protection != PROT_NONE ? page_size : 0;
    }
    printf("%zu %zu %zu\n", bytes[FIRST], bytes[SECOND], bytes[REMAPPED]);
}

/* Takes a seed. For each dump, prints the usable bytes of each of the three functions. */
SCENARIO(random_calls) {
    static void (*const actions[])(size_t, size_t) = {map, map, unmap, protect, remap, remap, fail};
    page_size = (size_t)getpagesize();
    state = (unsigned long)number_argument(0);
    for (int dump = 0; dump < DUMPS; dump++) {
        for (int i = 0; i < CALLS_BETWEEN_DUMPS; i++) {
            call++;
            size_t start = below(PAGES - LONGEST);
            size_t pages = 1 + below(LONGEST);
            actions[below(sizeof actions / sizeof *actions)](start, pages);
        }
        print_model();
        dump_to((char[]){(char)('0' + dump), '\0'});
    }
    unmap(0, PAGES);
}
