/* Finds the memory of each arena, and proves that its chunks lead from one end to the other. */
#include "scan/glibc_survey.h"

/* The header of a heap of an arena other than the main one. */
enum { HEAP_ARENA = 0, HEAP_PREVIOUS = 8, HEAP_SIZE = 16 };
/* Such a heap is aligned to its greatest size, which some versions derive from huge pages. */
enum { HEAP_LARGEST = 64 << 20, HEAP_HUGE_PAGES = 4 };
enum { ARENA_IS_SCATTERED = 2 };
/* Memory that the top chunk has left ends with chunks that are too small to be blocks. */
enum { FENCEPOST = 16 };

static void note_damage(struct glibc_survey *survey) {
    glibc_give_up(survey, HEAP_IN_PART, true, "a heap is damaged, or malloc was changing it");
}

/* Follows chunks from `first` to `limit`, or to a fencepost before it. Returns where they end, or 0
 * if they are not sound. `final`, if not NULL, gets the chunk that ends there. */
static uint64_t follow_chunks(struct glibc_survey *survey, uint64_t first, uint64_t limit,
                              bool is_main, uint64_t *final) {
    uint64_t wrong_bits = IS_MAPPED | 8 | (is_main ? IN_OTHER_ARENA : 0);
    uint64_t chunk = first;
    uint64_t head = glibc_head(survey, chunk);
    uint64_t size = 0;
    uint64_t steps = survey->steps_left;
    bool is_sound = first <= limit && head & PREVIOUS_IN_USE;
    while (is_sound && chunk < limit && glibc_size(head) != FENCEPOST) {
        size = glibc_size(head);
        if (head & wrong_bits || size == 0 || size > limit - chunk || steps == 0) {
            is_sound = false;
            break;
        }
        steps--;
        chunk += size;
        head = glibc_head(survey, chunk);
        if (!(head & PREVIOUS_IN_USE)) {
            is_sound = glibc_word(survey, chunk) == size;
        } else if (glibc_is_cache_sized(size)) {
            VECTOR_PUSH(survey->cache_sized, chunk - size + CHUNK_HEADER);
        }
    }
    survey->steps_left = steps;
    if (final) {
        *final = chunk - size;
    }
    return is_sound ? chunk : 0;
}

/* Returns where the top chunk ends, or 0 if it is not sound. */
static uint64_t end_of_top(struct glibc_survey *survey, uint64_t top) {
    uint64_t head = glibc_head(survey, top);
    uint64_t end = top + glibc_size(head);
    bool is_sound = (head & (PREVIOUS_IN_USE | IS_MAPPED)) == PREVIOUS_IN_USE && end > top &&
                    top % CHUNK_ALIGNMENT == 0 && end % survey->still->page_size == 0;
    return is_sound ? end : 0;
}

/* The main arena puts two or three fenceposts at the end of a page. Returns that end, or 0. */
static uint64_t end_of_fence(struct glibc_survey *survey, uint64_t chunk) {
    uint64_t end = glibc_round_up(chunk + 2 * (uint64_t)FENCEPOST, survey->still->page_size);
    if (end - chunk > 3 * (uint64_t)FENCEPOST) {
        return 0;
    }
    while ((chunk += FENCEPOST) < end) {
        if (glibc_head(survey, chunk) != (FENCEPOST | PREVIOUS_IN_USE)) {
            return 0;
        }
    }
    return end;
}

static uint64_t top_of(struct glibc_survey *survey, const struct glibc_malloc *owner,
                       uint64_t arena) {
    return glibc_word(survey, arena + owner->top_offset);
}

static uint64_t memory_of(struct glibc_survey *survey, const struct glibc_malloc *owner,
                          uint64_t arena) {
    return glibc_word(survey, arena + owner->top_offset + ARENA_SYSTEM_MEMORY);
}

/* Tries for a piece of any main arena's memory whose first chunk is here. */
static bool prove_main_heap(struct glibc_survey *survey, uint64_t first, struct glibc_heap *heap) {
    uint64_t top = GLIBC_NO_ADDRESS;
    FOR_EACH (owner, survey->mallocs) {
        uint64_t other = top_of(survey, owner, owner->arenas.items[0]);
        top = other >= first && other < top ? other : top;
    }
    uint64_t last = follow_chunks(survey, first, top, true, NULL);
    uint64_t end = !last ? 0 : last == top ? end_of_top(survey, top) : end_of_fence(survey, last);
    *heap = (struct glibc_heap){.start = first, .end = end, .first = first, .last = last};
    return glibc_is_anonymous(survey, first, end);
}

/* The first chunk in fresh memory has no chunk before it, whose size it would hold. */
static bool may_begin_heap(struct glibc_survey *survey, uint64_t chunk, uint64_t limit) {
    uint64_t head = glibc_head(survey, chunk);
    return head % CHUNK_ALIGNMENT == PREVIOUS_IN_USE && head > CHUNK_SMALLEST &&
           glibc_size(head) <= limit - chunk && glibc_word(survey, chunk) == 0;
}

static uint64_t next_beginning(struct glibc_survey *survey, uint64_t from, uint64_t before,
                               uint64_t limit) {
    for (; from < before; from += CHUNK_ALIGNMENT) {
        if (from % survey->still->page_size == 0) {
            from = glibc_next_copied(survey, from, before);
        }
        if (from < before && may_begin_heap(survey, from, limit)) {
            return from;
        }
    }
    return 0;
}

/* Someone else has called sbrk, and malloc keeps no record of where that memory ends. The heap goes
 * on at the first thing that looks like a chunk, if nothing else nearby does. Otherwise only the
 * chunks that it leads to are trusted. */
static bool prove_heap_after_gap(struct glibc_survey *survey, uint64_t gap, uint64_t limit,
                                 struct glibc_heap *heap) {
    bool is_in_doubt = false;
    uint64_t first = gap;
    for (;; is_in_doubt = true) {
        first = next_beginning(survey, first + CHUNK_ALIGNMENT, limit, limit);
        if (!first) {
            return false;
        }
        if (prove_main_heap(survey, first, heap)) {
            break;
        }
    }
    uint64_t second = first + glibc_size(glibc_head(survey, first));
    if (first == heap->last || !(glibc_head(survey, second) & PREVIOUS_IN_USE)) {
        second = first; /* It is no block in any case. */
    }
    uint64_t rivals_end = second + (second % survey->still->page_size == 0);
    if (is_in_doubt || next_beginning(survey, first + CHUNK_ALIGNMENT, rivals_end, limit)) {
        heap->first = second;
        heap->start = second + 8;
        glibc_give_up(survey, HEAP_IN_PART, is_in_doubt,
                      "memory that the program took with sbrk cannot be told from malloc's");
    }
    return true;
}

/* All of its memory is from sbrk, and its count includes what others took in between. */
static void find_contiguous_heaps(struct glibc_survey *survey, const struct glibc_malloc *owner) {
    uint64_t arena = owner->arenas.items[0];
    uint64_t limit = owner->first_memory + memory_of(survey, owner, arena);
    struct glibc_heap heap;
    bool is_sound =
        prove_main_heap(survey, glibc_round_up(owner->first_memory, CHUNK_ALIGNMENT), &heap);
    while (is_sound && heap.last != top_of(survey, owner, arena) && heap.end < limit) {
        VECTOR_PUSH(survey->heaps, heap);
        is_sound = prove_heap_after_gap(survey, heap.end, limit, &heap);
    }
    if (is_sound && heap.end == limit) {
        VECTOR_PUSH(survey->heaps, heap);
    } else {
        note_damage(survey);
    }
}

/* A main arena that cannot use sbrk maps its memory, and records only where the first piece is.
 * Returns how many bytes are in the other pieces. */
static uint64_t find_first_piece(struct glibc_survey *survey, const struct glibc_malloc *owner) {
    uint64_t arena = owner->arenas.items[0];
    uint64_t memory = memory_of(survey, owner, arena);
    struct glibc_heap heap;
    if (!prove_main_heap(survey, glibc_round_up(owner->first_memory, CHUNK_ALIGNMENT), &heap) ||
        heap.end - owner->first_memory > memory ||
        (heap.last == top_of(survey, owner, arena)) != (heap.end - owner->first_memory == memory)) {
        note_damage(survey);
        return 0;
    }
    VECTOR_PUSH(survey->heaps, heap);
    return memory - (heap.end - owner->first_memory);
}

/* What looks like the other pieces is believed only if it adds up to them. */
static void find_other_pieces(struct glibc_survey *survey, uint64_t missing) {
    VECTOR(struct glibc_heap) pieces = {0};
    uint64_t page_size = survey->still->page_size;
    uint64_t page = 0;
    while ((page = glibc_next_unclaimed(survey, glibc_round_up(page, page_size))) !=
           GLIBC_NO_ADDRESS) {
        struct glibc_heap heap;
        if (page % page_size == 0 && may_begin_heap(survey, page, GLIBC_NO_ADDRESS) &&
            prove_main_heap(survey, page, &heap)) {
            VECTOR_PUSH(pieces, heap);
            missing -= heap.end - heap.start;
            page = heap.end;
        } else {
            page++;
        }
    }
    if (missing == 0) {
        FOR_EACH (piece, pieces) {
            VECTOR_PUSH(survey->heaps, *piece);
        }
    } else {
        glibc_give_up(survey, HEAP_IN_PART, true,
                      "the pieces of the main heap do not add up to malloc's count");
    }
    free(pieces.items);
}

/* A heap that is full ends with a head of size 0. The chunk before that is a fencepost, which has
 * swallowed the rest of the top chunk if that was too small to free. */
static uint64_t last_of_full_heap(struct glibc_survey *survey, const struct glibc_heap *heap) {
    uint64_t limit = heap->end - CHUNK_HEADER;
    uint64_t final;
    uint64_t last = follow_chunks(survey, heap->first, limit, false, &final);
    last = last == limit ? final : last;
    bool is_sound = last && limit - last <= CHUNK_SMALLEST &&
                    glibc_size(glibc_head(survey, last)) == limit - last &&
                    glibc_head(survey, limit) == PREVIOUS_IN_USE;
    return is_sound ? last : 0;
}

static uint64_t newest_heap(struct glibc_survey *survey, const struct glibc_malloc *owner,
                            uint64_t arena) {
    uint64_t top = top_of(survey, owner, arena);
    uint64_t start = top & -(uint64_t)HEAP_LARGEST;
    bool holds_top = glibc_word(survey, start + HEAP_ARENA) == arena &&
                     top - start < glibc_word(survey, start + HEAP_SIZE);
    return holds_top ? start : top & -(owner->huge_page_size * HEAP_HUGE_PAGES);
}

static void find_other_heaps(struct glibc_survey *survey, const struct glibc_malloc *owner,
                             uint64_t arena) {
    uint64_t page_size = survey->still->page_size;
    uint64_t header = arena % page_size;
    uint64_t top = top_of(survey, owner, arena);
    size_t known = survey->heaps.count;
    uint64_t left = memory_of(survey, owner, arena);
    uint64_t start = newest_heap(survey, owner, arena);
    bool is_oldest = false;
    for (bool is_newest = true; !is_oldest && glibc_take_step(survey); is_newest = false) {
        uint64_t size = glibc_word(survey, start + HEAP_SIZE);
        if (glibc_word(survey, start + HEAP_ARENA) != arena || (start | size) % page_size != 0 ||
            size > left || !glibc_is_anonymous(survey, start, start + size)) {
            break;
        }
        left -= size;
        is_oldest = start + header == arena;
        uint64_t first = is_oldest ? arena + owner->top_offset + ARENA_END : start + header;
        struct glibc_heap heap = {.arena = arena,
                                  .start = start,
                                  .end = start + size,
                                  .first = glibc_round_up(first, CHUNK_ALIGNMENT)};
        if (!is_newest) {
            heap.last = last_of_full_heap(survey, &heap);
        } else if (end_of_top(survey, top) == heap.end &&
                   follow_chunks(survey, heap.first, top, false, NULL) == top) {
            heap.last = top;
        }
        if (heap.last) {
            VECTOR_PUSH(survey->heaps, heap);
        } else {
            note_damage(survey);
        }
        start = glibc_word(survey, start + HEAP_PREVIOUS);
    }
    if (!is_oldest || left != 0) {
        survey->heaps.count = known;
        note_damage(survey);
    }
}

static int compare_heaps(const void *one, const void *other) {
    return COMPARE(((const struct glibc_heap *)one)->start,
                   ((const struct glibc_heap *)other)->start);
}

static void sort_heaps(struct glibc_survey *survey) {
    VECTOR_SORT(survey->heaps, compare_heaps);
    for (size_t i = 1; i < survey->heaps.count; i++) {
        if (survey->heaps.items[i].start < survey->heaps.items[i - 1].end) {
            glibc_give_up(survey, HEAP_UNKNOWN, true, "two heaps overlap");
            survey->heaps.count = 0;
        }
    }
}

void glibc_find_heaps(struct glibc_survey *survey) {
    uint64_t missing = 0;
    FOR_EACH (owner, survey->mallocs) {
        uint64_t main = owner->arenas.items[0];
        for (size_t i = 1; i < owner->arenas.count; i++) {
            find_other_heaps(survey, owner, owner->arenas.items[i]);
        }
        /* Until it has memory, its `top` field points to itself. */
        if (top_of(survey, owner, main) == main + owner->top_offset) {
            continue;
        }
        if (glibc_word(survey, main) >> 32 & ARENA_IS_SCATTERED) {
            missing += find_first_piece(survey, owner);
        } else {
            find_contiguous_heaps(survey, owner);
        }
    }
    sort_heaps(survey);
    if (missing) {
        find_other_pieces(survey, missing);
        sort_heaps(survey);
    }
}
