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

/* A library starts at its bias. */
static bool starts_by(const struct link_map *entry, uintptr_t address) {
    return entry->l_addr != 0 && entry->l_addr % SYSTEM_SMALLEST_PAGE == 0 &&
           entry->l_addr <= address;
}

/* Leaves in `nearest` the library that was found, or else the nearest below the address of those
 * that dlopen has added. */
static enum outcome search(uintptr_t address, struct library_location *nearest) {
    size_t permanent = image_leading_count();
    enum outcome outcome = ABSENT;
    const struct link_map *previous = NULL;
    const struct link_map *entry = _r_debug.r_map;
    *nearest = (struct library_location){0};
    for (size_t count = 0; entry && count < MOST_LIBRARIES; count++) {
        struct link_map copy;
        if (count < permanent) {
            copy = *(const volatile struct link_map *)entry;
        } else if (!system_copy_if_readable(&copy, entry, sizeof copy)) {
            return DISTURBED;
        }
        /* Linkers put the dynamic section behind the code. */
        bool holds = starts_by(&copy, address) && address < (uintptr_t)copy.l_ld;
        if (holds ||
            (count >= permanent && starts_by(&copy, address) && copy.l_addr > nearest->start)) {
            *nearest = (struct library_location){copy.l_addr, copy.l_addr, copy.l_name, entry};
        }
        if (holds) {
            return FOUND;
        }
        /* free clears l_ld and l_next, and leaves l_prev. */
        outcome = copy.l_prev == previous && copy.l_ld ? outcome : DISTURBED;
        previous = entry;
        entry = copy.l_next;
    }
    return outcome;
}

/* BOLT adds code behind the dynamic section. Until the address is known to be the library's,
 * nothing keeps the library loaded, so here too the kernel does the reading. */
static bool segment_holds(const struct library_location *library, uintptr_t address) {
    size_t field = library->entry ? image_headers_field() : 0;
    uintptr_t headers;
    Elf64_Ehdr elf;
    if (!field ||
        !system_copy_if_readable(&headers, (const char *)library->entry + field, sizeof headers) ||
        !system_copy_if_readable(&elf, (const void *)library->start, sizeof elf)) {
        return false;
    }
    Elf64_Phdr header;
    for (size_t i = 0;
         i < elf.e_phnum &&
         system_copy_if_readable(&header, (const Elf64_Phdr *)headers + i, sizeof header);
         i++) {
        if (header.p_type == PT_LOAD && address - library->bias - header.p_vaddr < header.p_memsz) {
            return true;
        }
    }
    return false;
}

bool locate_library(uintptr_t address, struct library_location *location) {
    enum outcome outcome = DISTURBED;
    for (int attempt = 0; attempt < ATTEMPTS && outcome == DISTURBED; attempt++) {
        outcome = search(address, location);
    }
    return (outcome == FOUND || (outcome == ABSENT && segment_holds(location, address))) &&
           system_is_readable(location->start);
}
