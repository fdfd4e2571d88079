#include "supervise/obstacle.h"

#include "ledger/handover_format.h"
#include "support/file.h"
#include "support/temp.h"
#include "target/link_map.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define PRIVILEGED "setuid, setgid or has capabilities from setcap"
/* Each sanitizer that replaces malloc exports this, whether it is linked in or a library. */
#define SANITIZER_SYMBOL "__sanitizer_get_current_allocated_bytes"

/* Returns the text of one of the process's files in /proc. Zeros become newlines. */
static const char *read_text(pid_t held, const char *name) {
    byte_vector bytes = {0};
    VECTOR_PUSH(bytes, '\n');
    file_read(temp_format("/proc/%d/%s", held, name), &bytes);
    FOR_EACH (byte, bytes) {
        *byte = *byte ? *byte : '\n';
    }
    const char *text = temp_copy_bytes(bytes.items, bytes.count);
    free(bytes.items);
    return text;
}

static bool has_sanitizer(pid_t held, int memory) {
    bool has_one = false;
    loaded_object_vector objects = link_map_read(held, memory);
    FOR_EACH (object, objects) {
        has_one |= link_map_find_symbol(memory, object, SANITIZER_SYMBOL) != 0;
    }
    free(objects.items);
    return has_one;
}

const char *obstacle_find(pid_t held) {
    int memory = open(temp_format("/proc/%d/mem", held), O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        return errno == EACCES || errno == EPERM
                   ? "it is not dumpable, so only root may read its memory. It is " PRIVILEGED
                     ", has changed its user, or has called prctl(PR_SET_DUMPABLE, 0)."
                   : NULL;
    }
    bool is_sanitized = has_sanitizer(held, memory);
    close(memory);
    if (is_sanitized) {
        return "it is built with a sanitizer, which has a heap of its own. Build it without.";
    }
    return link_map_auxiliary_value(held, AT_SECURE) ? "it is " PRIVILEGED
                                                       ", so the loader ignores LD_PRELOAD. "
                                                       "Run a copy of it, which has none of those."
                                                     : NULL;
}

/* The loader may have been run as the program. */
static bool is_static(pid_t held) {
    return link_map_auxiliary_value(held, AT_BASE) == 0 && !strstr(read_text(held, "maps"), "/ld-");
}

static bool was_told_to_preload(pid_t held) {
    const char *value = strstr(read_text(held, "environ"), "\nLD_PRELOAD=");
    return value && strstr(temp_copy_bytes(value, 1 + strcspn(value + 1, "\n")), "libheapprof");
}

const char *obstacle_explain_absence(pid_t held) {
    if (is_static(held)) {
        return "it is linked statically, so it loads no libraries. Link it dynamically.";
    }
    return was_told_to_preload(held)
               ? "the loader could not preload heapprof's library. Let the process read that file."
               : "it was started without heapprof's library in LD_PRELOAD. "
                 "Have its parent pass that variable on.";
}

/* The loader maps the library before libc, and the library makes its ledger before main. */
bool obstacle_has_ended_in_loader(pid_t held) {
    const char *map = read_text(held, "maps");
    bool has_begun =
        strstr(map, "[heap]") || strstr(map, "memfd:" HANDOVER_LABEL) || strstr(map, "/SYSV");
    bool has_skipped_library =
        (strstr(map, "/libc.so") || strstr(map, "/libc-")) && !strstr(map, "/libheapprof");
    return !has_begun && !has_skipped_library && !is_static(held) && was_told_to_preload(held);
}
