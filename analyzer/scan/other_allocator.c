#include "scan/other_allocator.h"

#include "base/text.h"
#include "support/temp.h"
#include "target/link_map.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name, *mark;
} KNOWN[] = {{"jemalloc", "mallctl"}, {"tcmalloc", "tc_malloc"}, {"mimalloc", "mi_malloc"}};

static const char *name_by_files(const struct still *still) {
    FOR_EACH (region, still->regions) {
        const char *rest = text_after_prefix(text_base_name(region->path), "lib");
        for (size_t i = 0; rest && i < COUNT_OF(KNOWN); i++) {
            if (text_after_prefix(rest, KNOWN[i].name)) {
                return KNOWN[i].name;
            }
        }
    }
    return NULL;
}

static const char *name_by_symbols(int memory, loaded_object_vector objects) {
    FOR_EACH (object, objects) {
        if (!link_map_find_symbol(memory, object, "malloc") ||
            text_after_prefix(text_base_name(object->path), "libheapprof")) {
            continue;
        }
        for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
            if (link_map_find_symbol(memory, object, KNOWN[i].mark)) {
                return KNOWN[i].name;
            }
        }
        if (!*object->path) {
            return "the program's own malloc";
        }
        if (link_map_find_symbol(memory, object, "gnu_get_libc_version")) {
            break;
        }
    }
    return NULL;
}

const char *other_allocator_name(const struct still *still) {
    int memory = open(temp_format("/proc/%d/mem", still->pid), O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        return name_by_files(still);
    }
    loaded_object_vector objects = link_map_read(still->pid, memory);
    const char *name = objects.count > 0 ? name_by_symbols(memory, objects) : name_by_files(still);
    free(objects.items);
    close(memory);
    return name;
}

struct span {
    uint64_t start, end;
};

typedef VECTOR(struct span) span_vector;

static void add_block(void *context, const struct ledger_block *block) {
    span_vector *blocks = context;
    VECTOR_PUSH(*blocks, {block->key, block->key + block->size});
}

static int compare_starts(const void *one, const void *other) {
    return COMPARE(((const struct span *)one)->start, ((const struct span *)other)->start);
}

struct heap_walk other_allocator_walk(const struct still *still, struct heap_visitor *visitor) {
    const char *name = other_allocator_name(still);
    if (!still->has_library) {
        return (struct heap_walk){HEAP_UNKNOWN, name, "only libheapprof.so can list its blocks"};
    }
    span_vector blocks = {0};
    reader_visit_blocks(&still->ledger.ledger, add_block, &blocks);
    VECTOR_SORT(blocks, compare_starts);
    uint64_t reached = 0;
    FOR_EACH (block, blocks) {
        uint64_t end = (block->end + 7) & ~UINT64_C(7);
        if (block->start % 8 == 0 && block->start >= reached && end > block->start &&
            still_bytes_at(still, block->start, end - block->start)) {
            visitor->segment(visitor, block->start, end);
            visitor->block(visitor, block->start, end - block->start);
            reached = end;
        }
    }
    free(blocks.items);
    return (struct heap_walk){HEAP_IN_PART, name, "only the sampled blocks are known"};
}
