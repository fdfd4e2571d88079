#include "unwind/locate.h"

#include <dlfcn.h>
#include <link.h>

bool locate_library(uintptr_t address, struct library_location *location) {
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0) {
        return false;
    }
    *location =
        (struct library_location){(uintptr_t)found.dlfo_map_start, found.dlfo_link_map->l_addr,
                                  found.dlfo_link_map->l_name, found.dlfo_link_map};
    return true;
}
