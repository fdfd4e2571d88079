#include "scan/roots.h"

#include "base/text.h"
#include "scan/own_memory.h"
#include "scan/stacks.h"

#include <string.h>
#include <sys/syscall.h>

#define WORD sizeof(uint64_t)
/* Inside malloc, a thread may know its new block only by the header before it. */
#define CHUNK_HEADER (2 * WORD)

#define LARGE_VARIABLE 4096

struct search {
    struct roots *roots;
    struct marker *marker;
    const struct still *still;
    range_vector excluded; /* sorted, and none overlaps another */
};

static uint32_t number_root(struct roots *roots, const char *kind, const char *name) {
    const char *fact = temp_format("%s %s", kind, temp_printable(name));
    uint32_t number = keyed_add(&roots->numbers, fact, strlen(fact));
    if (number == roots->facts.count) {
        VECTOR_PUSH(roots->facts, keyed_find_copy(&roots->numbers, fact, strlen(fact)));
    }
    return number;
}

static void join_overlapping(range_vector *ranges) {
    ranges_sort(ranges);
    size_t kept = 0;
    FOR_EACH (range, *ranges) {
        struct range *last = kept > 0 ? &ranges->items[kept - 1] : NULL;
        if (last && range->low <= last->high) {
            last->high = range->high > last->high ? range->high : last->high;
        } else if (range->low < range->high) {
            ranges->items[kept++] = *range;
        }
    }
    ranges->count = kept;
}

/* Returns the first excluded range that ends after the address, or NULL. */
static const struct range *excluded_after(const struct search *search, uint64_t address) {
    size_t low = 0;
    for (size_t high = search->excluded.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (search->excluded.items[middle].high <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < search->excluded.count ? &search->excluded.items[low] : NULL;
}

/* Takes the next part of `rest` that is not excluded and lies in one region that has bytes. */
static bool take_part(const struct search *search, struct range *rest, struct range *part) {
    while (rest->low < rest->high) {
        const struct range *excluded = excluded_after(search, rest->low);
        if (excluded && excluded->low <= rest->low) {
            rest->low = excluded->high;
            continue;
        }
        const struct region *region = still_region_at(search->still, rest->low);
        uint64_t page_size = search->still->page_size;
        uint64_t end = region ? region->end : (rest->low / page_size + 1) * page_size;
        end = excluded && excluded->low < end ? excluded->low : end;
        *part = (struct range){rest->low, end < rest->high ? end : rest->high};
        rest->low = part->high;
        if (region && region->bytes) {
            return true;
        }
    }
    return false;
}

static void add_memory(const struct search *search, struct range range, uint32_t root) {
    for (struct range part; take_part(search, &range, &part);) {
        marker_add_range(search->marker, part.low, part.high, root);
    }
}

/* Most variables hold no block, and need no name. The marker is quicker with a large one. */
static bool may_hold(const struct search *search, struct range part) {
    uint64_t size = part.high - part.low;
    const uint8_t *bytes = still_bytes_at(search->still, part.low, size);
    bool holds = size > LARGE_VARIABLE;
    for (uint64_t at = 0; !holds && at + WORD <= size; at++) {
        uint64_t word;
        memcpy(&word, bytes + at, WORD);
        holds = marker_wants(search->marker, word);
    }
    return holds;
}

/* Adds the variables that hold a block, each under its own name. `base` is where their offset 0 is.
 */
static void add_variables(const struct search *search, const char *kind,
                          const struct variables *variables, const range_vector *ranges,
                          uint64_t base) {
    FOR_EACH (variable, *ranges) {
        struct range rest = {base + (variable->low + WORD - 1) / WORD * WORD,
                             base + variable->high};
        for (struct range part; take_part(search, &rest, &part);) {
            if (may_hold(search, part)) {
                marker_add_range(
                    search->marker, part.low, part.high,
                    number_root(search->roots, kind, variables_name(variables, variable)));
            }
        }
    }
}

static void add_globals(const struct search *search, const module_vector *modules) {
    FOR_EACH (module, *modules) {
        add_variables(search, "global", &module->variables, &module->variables.globals,
                      module->bias);
    }
    /* What has a name goes first, or the rest would take its blocks. */
    marker_drain(search->marker);
    FOR_EACH (module, *modules) {
        add_memory(search, (struct range){module->start, module->end},
                   number_root(search->roots, "data", text_base_name(module->path)));
    }
    marker_drain(search->marker);
}

static void add_threads(const struct search *search, const struct stacks *stacks,
                        const module_vector *modules) {
    FOR_EACH (memory, stacks->threads) {
        FOR_EACH (module, *modules) {
            if (module->is_program && module->variables.has_thread_locals &&
                memory->program_locals) {
                add_variables(search, "thread_local", &module->variables,
                              &module->variables.thread_locals, memory->program_locals);
            }
        }
    }
    marker_drain(search->marker);
    FOR_EACH (memory, stacks->threads) {
        add_memory(search, memory->thread_locals, number_root(search->roots, "thread_local", ""));
        add_memory(search, memory->stack,
                   number_root(search->roots, "stack", memory->thread->name));
    }
    marker_drain(search->marker);
}

static void add_other_memory(const struct search *search) {
    uint32_t epoll = number_root(search->roots, "epoll", "");
    FOR_EACH (word, search->still->epoll_words) {
        marker_add_word(search->marker, *word, epoll);
    }
    FOR_EACH (region, search->still->regions) {
        if (region->bytes) {
            add_memory(search, (struct range){region->start, region->end},
                       number_root(search->roots, "memory", region->path));
        }
    }
    marker_drain(search->marker);
}

/* malloc makes few system calls, and a thread that waits is in another. */
static bool may_be_in_malloc(const struct thread_registers *thread) {
    static const int64_t calls[] = {-1,         SYS_futex,  SYS_brk,      SYS_mmap,
                                    SYS_mremap, SYS_munmap, SYS_mprotect, SYS_madvise};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (thread->system_call == calls[i]) {
            return true;
        }
    }
    return false;
}

/* Only the innermost frames can be malloc's. */
static void add_new_chunks(const struct search *search, const struct thread_memory *memory,
                           uint32_t root) {
    enum { MALLOC_FRAMES = 1024 };
    const struct thread_registers *thread = memory->thread;
    for (size_t i = 0; i < memory->live_words; i++) {
        marker_add_word(search->marker, thread->words[i] + CHUNK_HEADER, root);
    }
    for (uint64_t at = 0; at < MALLOC_FRAMES; at += WORD) {
        marker_add_word(search->marker,
                        still_word_at(search->still, thread->stack_pointer + at) + CHUNK_HEADER,
                        root);
    }
}

static void add_registers(const struct search *search, const struct stacks *stacks) {
    FOR_EACH (memory, stacks->threads) {
        const struct thread_registers *thread = memory->thread;
        uint32_t root = number_root(search->roots, "registers", thread->name);
        marker_add_word(search->marker, thread->stack_pointer, root);
        marker_add_word(search->marker, thread->thread_pointer, root);
        for (size_t i = 0; i < memory->live_words; i++) {
            marker_add_word(search->marker, thread->words[i], root);
        }
        if (memory->live_words > 0 && may_be_in_malloc(thread)) {
            add_new_chunks(search, memory, root);
        }
    }
    marker_drain(search->marker);
}

void roots_mark(struct roots *roots, struct marker *marker, const module_vector *modules) {
    const struct block_map *map = marker->map;
    struct search search = {roots, marker, map->still};
    struct stacks stacks = stacks_find(map->still, modules, &map->segments);
    FOR_EACH (segment, map->segments) {
        VECTOR_PUSH(search.excluded, *segment);
    }
    FOR_EACH (dead, stacks.dead) {
        VECTOR_PUSH(search.excluded, *dead);
    }
    range_vector own = own_memory_find(map->still, modules);
    FOR_EACH (range, own) {
        if (!range->value) {
            VECTOR_PUSH(search.excluded, *range);
        }
    }
    free(own.items);
    join_overlapping(&search.excluded);
    add_globals(&search, modules);
    add_threads(&search, &stacks, modules);
    add_other_memory(&search);
    add_registers(&search, &stacks);
    free(search.excluded.items);
    stacks_free(&stacks);
}

void roots_free(struct roots *roots) {
    free(roots->facts.items);
    keyed_free(&roots->numbers);
}
