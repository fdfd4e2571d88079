/* Chunks in fast bins are free, though their neighbours say that they are in use. */
#include "scan/glibc_survey.h"

/* The bins come just before an arena's `top` field, and just after its lock and a flag. */
enum { FAST_BINS = 10, ARENA_HAS_FAST_CHUNKS = 8 };
/* No processor has more, and they come first among a thread's words. */
enum { GENERAL_REGISTERS = 31 };

static bool has_size(struct glibc_survey *survey, uint64_t chunk, uint64_t size) {
    return chunk % CHUNK_ALIGNMENT == 0 && glibc_size(glibc_head(survey, chunk)) == size;
}

static bool read_bin(struct glibc_survey *survey, const struct glibc_malloc *owner, uint64_t chunk,
                     uint64_t size) {
    uint64_t second = glibc_link(survey, chunk + CHUNK_HEADER, true);
    bool is_mangled = owner->knows_huge_pages || second == 0 || has_size(survey, second, size);
    for (; chunk; chunk = glibc_link(survey, chunk + CHUNK_HEADER, is_mangled)) {
        if (!has_size(survey, chunk, size) || !glibc_take_step(survey) ||
            !glibc_rule_out(survey, chunk + CHUNK_HEADER)) {
            return false;
        }
        struct glibc_heap *heap = glibc_heap_at(survey, chunk + CHUNK_HEADER);
        if (heap) {
            glibc_set_bit(heap, &heap->in_fast_bins, chunk + CHUNK_HEADER);
        }
    }
    return true;
}

/* To merge a bin's chunks, malloc first takes the whole list out of the bin. The heap is then
 * sound, and the rest of the list would pass for lost blocks. What gives it away is the register
 * that runs over the bins. The flag was cleared, but other threads may have set it again. */
static bool is_being_merged(struct glibc_survey *survey, uint64_t arena, uint64_t bins) {
    bool is_locked = (uint32_t)glibc_word(survey, arena) != 0;
    if (!is_locked && (uint32_t)glibc_word(survey, arena + ARENA_HAS_FAST_CHUNKS) != 0) {
        return false;
    }
    FOR_EACH (thread, survey->still->threads) {
        for (size_t i = 0; thread->system_call < 0 && i < GENERAL_REGISTERS; i++) {
            if (thread->words[i] - bins < (FAST_BINS - 1) * sizeof(uint64_t)) {
                return true;
            }
        }
    }
    return false;
}

/* If we cannot tell which of an arena's chunks are free, we know none of its blocks. */
static void leave_out(struct glibc_survey *survey, const struct glibc_malloc *owner, uint64_t arena,
                      const char *trouble) {
    size_t kept = 0;
    FOR_EACH (heap, survey->heaps) {
        if (heap->arena == (arena == owner->arenas.items[0] ? 0 : arena)) {
            free(heap->no_blocks);
            free(heap->in_fast_bins);
        } else {
            survey->heaps.items[kept++] = *heap;
        }
    }
    survey->heaps.count = kept;
    glibc_give_up(survey, HEAP_IN_PART, true, trouble);
}

static void read_arena(struct glibc_survey *survey, const struct glibc_malloc *owner,
                       uint64_t arena) {
    uint64_t bins = arena + owner->top_offset - FAST_BINS * sizeof(uint64_t);
    if (is_being_merged(survey, arena, bins)) {
        leave_out(survey, owner, arena, "malloc was merging its free chunks");
        return;
    }
    for (uint64_t bin = 0; bin < FAST_BINS; bin++) {
        if (!read_bin(survey, owner, glibc_word(survey, bins + bin * sizeof(uint64_t)),
                      CHUNK_SMALLEST + bin * CHUNK_ALIGNMENT)) {
            leave_out(survey, owner, arena,
                      "a list of free chunks is damaged, or malloc was changing it");
            return;
        }
    }
}

void glibc_read_fast_bins(struct glibc_survey *survey) {
    FOR_EACH (owner, survey->mallocs) {
        for (size_t i = 0; owner->has_fast_bins && i < owner->arenas.count; i++) {
            read_arena(survey, owner, owner->arenas.items[i]);
        }
    }
}
