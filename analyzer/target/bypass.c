#include "target/bypass.h"

#include "base/text.h"
#include "support/temp.h"
#include "target/link_map.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#define PRIVILEGED "is setuid, setgid or has capabilities from setcap"
#define WITHOUT_PRIVILEGES "Profile a copy of it, which has none of those."

const char *bypass_explain_absence(pid_t pid) {
    return link_map_auxiliary_value(pid, AT_SECURE)
               ? "It " PRIVILEGED ", so the loader ignores LD_PRELOAD. " WITHOUT_PRIVILEGES
               : temp_format("Start it with LD_PRELOAD=libheapprof.so, or with heapprof run. "
                             "Or use heapprof attach %d.",
                             pid);
}

/* Returns the path of the first object that defines malloc, or NULL if that is the library. */
static const char *find_malloc_ahead(pid_t pid) {
    int memory = open(temp_format("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        return NULL;
    }
    const char *path = NULL;
    loaded_object_vector objects = link_map_read(pid, memory);
    FOR_EACH (object, objects) {
        if (link_map_find_symbol(memory, object, "malloc")) {
            path = object->path;
            break;
        }
    }
    free(objects.items);
    close(memory);
    return path && text_after_prefix(text_base_name(path), "libheapprof") ? NULL : path;
}

const char *bypass_explain_emptiness(pid_t pid, const struct ledger_copy *copy) {
    if (copy->totals.allocated_objects > 0 || copy->summary.is_attached) {
        return NULL;
    }
    if (link_map_auxiliary_value(pid, AT_SECURE)) {
        return "the profile is empty because the program " PRIVILEGED ". " WITHOUT_PRIVILEGES;
    }
    /* That malloc could be a wrapper that calls ours, in a process that has allocated little. */
    const char *path = find_malloc_ahead(pid);
    if (path && *path) {
        return temp_format("the profile is empty, most likely because %s comes before "
                           "libheapprof.so and takes the calls to malloc. "
                           "Put libheapprof.so first in LD_PRELOAD.",
                           text_base_name(path));
    }
    return path ? "the profile is empty, most likely because the program defines its own malloc. "
                  "Link it to a shared allocator, or report its blocks with heapprof_track."
                : NULL;
}
