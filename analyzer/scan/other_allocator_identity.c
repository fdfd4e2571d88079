#include "scan/other_allocator_identity.h"

#include "base/text.h"
#include "scan/glibc.h"
#include "support/temp.h"
#include "target/link_map.h"
#include "target/proc_ledger.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name, *mark; /* a function that only this one exports */
} KNOWN[] = {{"jemalloc", "mallctl"}, {"tcmalloc", "tc_malloc"}, {"mimalloc", "mi_malloc"}};

/* What defines malloc ahead of glibc. */
struct definers {
    const char *known;
    bool has_stranger;
};

const struct allocator_note *other_allocator_find_note(const struct still *still) {
    FOR_EACH (region, still->regions) {
        if (!region->bytes || !region->is_writable || !proc_is_library_path(region->path)) {
            continue;
        }
        for (uint64_t at = 0; at + sizeof(struct allocator_note) <= region->end - region->start;
             at += alignof(struct allocator_note)) {
            if (memcmp(region->bytes + at, ALLOCATOR_NOTE_MAGIC, sizeof ALLOCATOR_NOTE_MAGIC) ==
                0) {
                return (const void *)(region->bytes + at);
            }
        }
    }
    return NULL;
}

static struct definers read_note(const struct allocator_note *note) {
    struct definers definers = {NULL, note->has_stranger || *note->name};
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        if (strncmp(note->name, KNOWN[i].name, sizeof note->name) == 0) {
            definers.known = KNOWN[i].name;
        }
    }
    return definers;
}

static struct definers read_symbols(int memory, loaded_object_vector objects) {
    struct definers definers = {0};
    FOR_EACH (object, objects) {
        if (!link_map_find_symbol(memory, object, "malloc") ||
            text_after_prefix(text_base_name(object->path), "libheapprof")) {
            continue;
        }
        for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
            if (link_map_find_symbol(memory, object, KNOWN[i].mark)) {
                return (struct definers){KNOWN[i].name};
            }
        }
        if (link_map_find_symbol(memory, object, "mcheck")) {
            break;
        }
        definers.has_stranger = true;
    }
    return definers;
}

/* An allocator that is loaded may be unused. To take it for used only makes the answer unknown. */
static struct definers read_file_names(const struct still *still) {
    FOR_EACH (region, still->regions) {
        const char *rest = text_after_prefix(text_base_name(region->path), "lib");
        for (size_t i = 0; rest && i < COUNT_OF(KNOWN); i++) {
            if (text_after_prefix(rest, KNOWN[i].name)) {
                return (struct definers){KNOWN[i].name};
            }
        }
    }
    return (struct definers){0};
}

/* The copy has no symbol tables, since they are never written. */
static struct definers ask_process(const struct still *still) {
    int memory = open(temp_format("/proc/%d/mem", still->pid), O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        return read_file_names(still);
    }
    loaded_object_vector objects = link_map_read(still->pid, memory);
    /* It may have gone on to another program. */
    bool is_same = objects.count > 0;
    FOR_EACH (object, objects) {
        is_same &= still_region_at(still, object->dynamic_section) != NULL;
    }
    struct definers definers = is_same ? read_symbols(memory, objects) : read_file_names(still);
    free(objects.items);
    close(memory);
    return definers;
}

struct glibc_use {
    struct heap_visitor visitor;
    bool is_used;
};

static void note_use(struct heap_visitor *visitor, uint64_t address, uint64_t size) {
    (void)address, (void)size;
    ((struct glibc_use *)visitor)->is_used = true;
}

static void pass_over(struct heap_visitor *visitor, uint64_t start, uint64_t end) {
    (void)visitor, (void)start, (void)end;
}

/* libc's own calls go to the malloc that comes first. So glibc has blocks only if that one hands
 * calls on to it. */
static bool wraps_glibc(const struct still *still) {
    struct glibc_use use = {{pass_over, note_use}};
    glibc_walk(still, &use.visitor);
    return use.is_used;
}

struct other_allocator other_allocator_identify(const struct still *still) {
    const struct allocator_note *note =
        still->has_library ? other_allocator_find_note(still) : NULL;
    struct definers definers = note ? read_note(note) : ask_process(still);
    if (definers.known) {
        return (struct other_allocator){definers.known, true, note};
    }
    return (struct other_allocator){definers.has_stranger && !wraps_glibc(still) ? "custom" : NULL};
}
