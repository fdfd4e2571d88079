#include "scan/glibc.h"

#include "base/system.h"

/* A part of the survey may take a step for every word that was copied, which is four for every
 * chunk that there can be. */
static uint64_t steps_allowed(const struct still *still) {
    uint64_t pages = 0;
    FOR_EACH (region, still->regions) {
        uint64_t count = region->bytes ? (region->end - region->start) / still->page_size : 0;
        for (uint64_t i = 0; i < (count + 63) / 64; i++) {
            pages += (uint64_t)__builtin_popcountll(region->copied[i]);
        }
    }
    enum { FOR_UNTOUCHED_LOCAL_DATA = 1 << 23 };
    return pages * still->page_size / sizeof(uint64_t) + FOR_UNTOUCHED_LOCAL_DATA;
}

static void visit_heap(struct glibc_survey *survey, const struct glibc_heap *heap,
                       struct heap_visitor *visitor) {
    visitor->segment(visitor, heap->start, heap->end);
    uint64_t head = glibc_head(survey, heap->first);
    for (uint64_t chunk = heap->first; chunk < heap->last;) {
        uint64_t block = chunk + CHUNK_HEADER;
        uint64_t size = glibc_size(head);
        chunk += size;
        head = glibc_head(survey, chunk);
        if (head & PREVIOUS_IN_USE && !glibc_heap_rules_out(heap, block)) {
            /* A block reaches into the first word of the next chunk. */
            visitor->block(visitor, block, size - sizeof(uint64_t));
        }
    }
}

static void visit(struct glibc_survey *survey, struct heap_visitor *visitor) {
    FOR_EACH (owner, survey->mallocs) {
        uint64_t arena = owner->arenas.items[0];
        visitor->segment(visitor, arena, arena + owner->top_offset + ARENA_END);
    }
    FOR_EACH (heap, survey->heaps) {
        visit_heap(survey, heap, visitor);
    }
    FOR_EACH (mapping, survey->mappings) {
        visitor->segment(visitor, mapping->start, mapping->end);
        if (!mapping->is_no_block) {
            visitor->block(visitor, mapping->block, mapping->block_size);
        }
    }
}

void glibc_free_survey(struct glibc_survey *survey) {
    FOR_EACH (owner, survey->mallocs) {
        free(owner->arenas.items);
    }
    FOR_EACH (heap, survey->heaps) {
        free(heap->no_blocks);
        free(heap->in_fast_bins);
    }
    free(survey->mallocs.items);
    free(survey->heaps.items);
    free(survey->mappings.items);
    free(survey->cache_sized.items);
    free(survey->caches.items);
}

struct glibc_survey glibc_make_survey(const struct still *still) {
    static void (*const parts[])(struct glibc_survey *) = {glibc_find_mallocs, glibc_find_heaps,
                                                           glibc_find_mappings,
                                                           glibc_read_fast_bins, glibc_read_caches};
    struct glibc_survey survey = {.still = still,
                                  .result = {.coverage = HEAP_WHOLE, .allocator = "glibc"}};
    uint64_t steps = steps_allowed(still);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (survey.result.coverage != HEAP_UNKNOWN) {
            survey.steps_left = steps;
            parts[i](&survey);
        }
    }
    if (survey.result.coverage == HEAP_IN_PART && survey.heaps.count + survey.mappings.count == 0) {
        survey.result.coverage = HEAP_UNKNOWN;
    }
    return survey;
}

struct heap_walk glibc_walk(const struct still *still, struct heap_visitor *visitor) {
    struct glibc_survey survey = glibc_make_survey(still);
    if (survey.result.coverage != HEAP_UNKNOWN) {
        visit(&survey, visitor);
    }
    glibc_free_survey(&survey);
    return survey.result;
}

bool glibc_read_size(const struct still *still, int memory, struct glibc_size *size) {
    /* A step is one arena of a ring. */
    enum { STEPS = 1 << 16 };
    struct glibc_running running = {memory};
    struct glibc_survey survey = {
        .still = still, .running = &running, .result.coverage = HEAP_WHOLE, .steps_left = STEPS};
    glibc_find_mallocs(&survey);
    bool is_read = survey.result.coverage == HEAP_WHOLE && survey.mallocs.count > 0;
    *size = (struct glibc_size){0};
    FOR_EACH (owner, survey.mallocs) {
        size->mapped += owner->mapped_bytes;
        FOR_EACH (arena, owner->arenas) {
            uint64_t bytes = glibc_word(&survey, *arena + owner->top_offset + ARENA_SYSTEM_MEMORY);
            uint64_t top = glibc_word(&survey, *arena + owner->top_offset);
            /* The top may have moved meanwhile, and then this word is anything. */
            uint64_t top_size = glibc_word(&survey, top + sizeof top) & -sizeof top;
            size->mapped += bytes;
            size->tops += top_size <= bytes ? top_size : 0;
        }
    }
    /* If the process has ended meanwhile, some of those words were not read. */
    is_read = is_read &&
              system_read_at(memory, running.page, 1, survey.mallocs.items[0].arenas.items[0]) == 1;
    glibc_free_survey(&survey);
    return is_read;
}
