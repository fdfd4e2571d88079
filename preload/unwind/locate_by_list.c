/* Follows the list that the loader keeps for debuggers. dl_iterate_phdr would do that under a lock,
 * which can hang a host; without it, dlclose may free an entry as we pass. So the kernel copies
 * each one that could go, and a search that met a freed one is made again. */
#include "unwind/locate.h"

#include "base/system.h"
#include "unwind/image.h"

#include <link.h>

#define MOST_LIBRARIES 16384
#define ATTEMPTS 8

enum outcome { FOUND, ABSENT, DISTURBED };

/* A library starts at its bias, and has its dynamic section behind its code. */
static bool holds(const struct link_map *entry, uintptr_t address) {
    return entry->l_addr != 0 && entry->l_addr % SYSTEM_SMALLEST_PAGE == 0 &&
           entry->l_addr <= address && address < (uintptr_t)entry->l_ld;
}

static enum outcome search(uintptr_t address, struct link_map *copy) {
    size_t permanent;
    image_permanent_list(&permanent);
    enum outcome outcome = ABSENT;
    const struct link_map *previous = NULL;
    const struct link_map *entry = _r_debug.r_map;
    for (size_t count = 0; entry && count < MOST_LIBRARIES; count++) {
        if (count < permanent) {
            *copy = *(const volatile struct link_map *)entry;
        } else if (!system_copy_if_readable(copy, entry, sizeof *copy)) {
            return DISTURBED;
        }
        if (holds(copy, address)) {
            return FOUND;
        }
        /* free clears l_ld and l_next, and leaves l_prev. */
        outcome = copy->l_prev == previous && copy->l_ld ? outcome : DISTURBED;
        previous = entry;
        entry = copy->l_next;
    }
    return outcome;
}

bool locate_library(uintptr_t address, struct library_location *location) {
    struct link_map entry;
    enum outcome outcome = DISTURBED;
    for (int attempt = 0; attempt < ATTEMPTS && outcome == DISTURBED; attempt++) {
        outcome = search(address, &entry);
    }
    if (outcome != FOUND || !system_is_readable(entry.l_addr)) {
        return false;
    }
    *location = (struct library_location){entry.l_addr, entry.l_addr, entry.l_name};
    return true;
}
