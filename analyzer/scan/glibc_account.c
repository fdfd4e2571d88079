#include "scan/glibc_account.h"

#include "scan/glibc.h"
#include "scan/strata.h"
#include "target/gauges.h"

#define HEAD sizeof(uint64_t)
/* malloc_trim keeps this much at the start of a free chunk, for its links. */
#define FREE_CHUNK_LINKS 48
/* The threshold that malloc starts with, both for mapping a chunk and for trimming a heap. */
#define USUAL_THRESHOLD (UINT64_C(128) << 10)
/* An estimate is taken to be within this many standard deviations of the truth. */
#define SURENESS 3
/* A block that pins this much has a good part of a page to itself. */
#define MUCH_PINNED 1024

/* A chunk that cannot be merged with its neighbours. */
struct occupant {
    uint64_t size; /* 0 if it is not the program's, but malloc's or cached */
    const struct sampled_block *sample;
    double pinned;
};

struct tally {
    struct books *books;
    struct glibc_survey *survey;
    struct keyed caches;
    size_t next_sample;
    struct strata live, untouched, pins;
    double free, overhead, trimmable, cached, tops;
    double in_large_holes, in_large_tops;
    double gauges[GAUGE_COUNT];
    uint64_t active_end;
};

static double resident(struct tally *tally, uint64_t start, uint64_t end) {
    return claims_measure(&tally->books->claims, start, end).resident;
}

static uint64_t page_below(const struct tally *tally, uint64_t address) {
    return address & -tally->survey->still->page_size;
}

static uint64_t page_above(const struct tally *tally, uint64_t address) {
    return glibc_round_up(address, tally->survey->still->page_size);
}

/* Samples that lie before the block, in the same heap, were freed behind our back. */
static const struct sampled_block *take_sample(struct tally *tally, uint64_t first, uint64_t block,
                                               uint64_t end) {
    const struct sampled_block *found = NULL;
    struct samples *samples = &tally->books->samples;
    for (; tally->next_sample < samples->blocks.count &&
           samples->blocks.items[tally->next_sample].entry.key < end;
         tally->next_sample++) {
        struct sampled_block *sample = &samples->blocks.items[tally->next_sample];
        bool fits = sample->entry.key >= block && sample->entry.size <= end - sample->entry.key;
        sample->fate = fits                         ? SAMPLE_HELD
                       : sample->entry.key >= first ? SAMPLE_FREED
                                                    : sample->fate;
        found = fits ? sample : found;
    }
    return found;
}

static struct occupant enter_block(struct tally *tally, uint64_t first, uint64_t block,
                                   uint64_t size) {
    const struct sampled_block *sample = take_sample(tally, first, block, block + size);
    struct presence presence = claims_measure(&tally->books->claims, block, block + size);
    /* The ledger's size class is that of the request, which a block exceeds by a little. */
    uint64_t least = size > 2 * CHUNK_HEADER ? size - (CHUNK_ALIGNMENT - 1) : size;
    bool is_touched = presence.untouched < size / 2;
    strata_add(&tally->live, least, is_touched, presence.resident, sample);
    strata_add(&tally->untouched, least, !is_touched, (double)presence.untouched, sample);
    return (struct occupant){least, sample};
}

static void note_in_use(struct tally *tally, uint64_t start, uint64_t end) {
    uint64_t from = page_below(tally, start);
    from = from > tally->active_end ? from : tally->active_end;
    tally->active_end = page_above(tally, end);
    tally->gauges[GAUGE_ACTIVE] += (double)(tally->active_end - from);
    tally->gauges[GAUGE_ALLOCATED] += (double)(end - start);
}

static void enter_overhead(struct tally *tally, uint64_t start, uint64_t end) {
    tally->overhead += resident(tally, start, end);
    tally->gauges[GAUGE_METADATA] += (double)(end - start);
}

static struct occupant enter_occupant(struct tally *tally, const struct glibc_heap *heap,
                                      uint64_t chunk, uint64_t size) {
    uint64_t block = chunk + CHUNK_HEADER;
    note_in_use(tally, chunk, chunk + size);
    enter_overhead(tally, block - HEAD, block);
    if (!glibc_heap_rules_out(heap, block)) {
        return enter_block(tally, heap->start, block, size - HEAD);
    }
    if (keyed_find(&tally->caches, &block, sizeof block) != KEYED_ABSENT) {
        enter_overhead(tally, block, block + size - HEAD);
    } else {
        double bytes = resident(tally, block, block + size - HEAD);
        tally->free += bytes;
        tally->cached += bytes;
    }
    return (struct occupant){0};
}

static void settle(struct tally *tally, const struct occupant *occupant) {
    if (occupant->size == 0) {
        tally->cached += occupant->pinned;
    } else {
        strata_add(&tally->pins, occupant->size, occupant->pinned >= MUCH_PINNED, occupant->pinned,
                   occupant->sample);
    }
}

/* Returns the resident bytes of some whole pages that are free. */
static double enter_free_pages(struct tally *tally, uint64_t start, uint64_t end) {
    struct presence presence = claims_measure(&tally->books->claims, start, end);
    tally->free += presence.resident;
    tally->gauges[GAUGE_RETAINED] += (double)presence.untouched;
    return presence.resident;
}

static double enter_free_bytes(struct tally *tally, uint64_t start, uint64_t end) {
    double bytes = resident(tally, start, end);
    tally->free += bytes;
    return bytes;
}

/* Enters the free chunks from `start` to `end` as the one that malloc_trim would make of them. What
 * that would not return is put down to the neighbours. Returns the share of the later one. */
static double enter_hole(struct tally *tally, uint64_t start, uint64_t end,
                         struct occupant *before) {
    uint64_t low = page_above(tally, start + FREE_CHUNK_LINKS);
    uint64_t high = page_below(tally, end);
    if (low >= high) {
        double half = enter_free_bytes(tally, start + HEAD, end + HEAD) / 2;
        before->pinned += half;
        return half;
    }
    double pages = enter_free_pages(tally, low, high);
    tally->trimmable += pages;
    tally->in_large_holes += end - start >= USUAL_THRESHOLD ? pages : 0;
    before->pinned += enter_free_bytes(tally, start + HEAD, low);
    return enter_free_bytes(tally, high, end + HEAD);
}

/* malloc_trim shortens only a heap that ends at the program's break. */
static void enter_top(struct tally *tally, const struct glibc_heap *heap, uint64_t start,
                      struct occupant *before) {
    const struct region *region = still_region_at(tally->survey->still, heap->end - 1);
    bool is_at_break = region && region->end == heap->end && strcmp(region->path, "[heap]") == 0;
    uint64_t low = page_above(tally, start + CHUNK_SMALLEST + 1);
    low = low < heap->end ? low : heap->end;
    before->pinned += enter_free_bytes(tally, start + HEAD, low);
    *(is_at_break ? &tally->trimmable : &tally->tops) += enter_free_pages(tally, low, heap->end);
    /* The first heap of an arena keeps its padding, which is as large as the threshold. */
    tally->in_large_tops += resident(tally, low + USUAL_THRESHOLD, heap->end);
}

static void enter_heap(struct tally *tally, const struct glibc_heap *heap) {
    struct glibc_survey *survey = tally->survey;
    enter_overhead(tally, heap->start, heap->first + HEAD);
    struct occupant before = {0};
    uint64_t hole = heap->first;
    uint64_t head = glibc_head(survey, heap->first);
    for (uint64_t chunk = heap->first, size; chunk < heap->last; chunk += size) {
        size = glibc_size(head);
        head = glibc_head(survey, chunk + size);
        if (head & PREVIOUS_IN_USE &&
            !glibc_has_bit(heap, heap->in_fast_bins, chunk + CHUNK_HEADER)) {
            double pinned = hole < chunk ? enter_hole(tally, hole, chunk, &before) : 0;
            settle(tally, &before);
            before = enter_occupant(tally, heap, chunk, size);
            before.pinned = pinned;
            hole = chunk + size;
        }
    }
    if (heap->last + glibc_size(head) == heap->end && glibc_size(head) >= CHUNK_SMALLEST) {
        enter_top(tally, heap, hole, &before);
    } else {
        tally->cached += hole < heap->last ? enter_hole(tally, hole, heap->last, &before) : 0;
        enter_overhead(tally, heap->last + HEAD, heap->end);
    }
    settle(tally, &before);
    take_sample(tally, heap->start, heap->end, heap->end);
}

static void enter_mapping(struct tally *tally, const struct glibc_mapping *mapping) {
    uint64_t end = mapping->is_no_block ? mapping->block : mapping->block + mapping->block_size;
    note_in_use(tally, mapping->start, mapping->end);
    enter_overhead(tally, mapping->start, mapping->block);
    enter_overhead(tally, end, mapping->end);
    if (!mapping->is_no_block) {
        enter_block(tally, mapping->start, mapping->block, mapping->block_size);
    }
}

static void claim(struct tally *tally, uint64_t start, uint64_t end) {
    /* A heap that starts within a page has it to itself, unless the program has called sbrk. */
    double edge = resident(tally, page_below(tally, start), start);
    double bytes = claims_sum(claims_take(&tally->books->claims, start, end));
    tally->overhead += bytes > resident(tally, start, end) ? edge : 0;
    tally->gauges[GAUGE_RESIDENT] += bytes;
    tally->gauges[GAUGE_MAPPED] += (double)(end - start);
}

/* Goes through heaps and mappings in the order of their addresses, as the samples are. Returns the
 * most that is free in any one arena. */
static double enter_all(struct tally *tally) {
    const struct glibc_survey *survey = tally->survey;
    struct keyed arenas = {0};
    VECTOR(double) free_bytes = {0};
    double most = 0;
    size_t next = 0;
    for (size_t i = 0; i <= survey->heaps.count; i++) {
        const struct glibc_heap *heap = i < survey->heaps.count ? &survey->heaps.items[i] : NULL;
        for (; next < survey->mappings.count &&
               (!heap || survey->mappings.items[next].start < heap->start);
             next++) {
            enter_mapping(tally, &survey->mappings.items[next]);
            claim(tally, survey->mappings.items[next].start, survey->mappings.items[next].end);
        }
        if (heap) {
            uint32_t arena = keyed_add(&arenas, &heap->arena, sizeof heap->arena);
            VECTOR_EXTEND(free_bytes, (size_t)arena + 1);
            double before = tally->free;
            enter_heap(tally, heap);
            claim(tally, heap->start, heap->end);
            free_bytes.items[arena] += tally->free - before;
            most = fmax(most, free_bytes.items[arena]);
        }
    }
    keyed_free(&arenas);
    free(free_bytes.items);
    return most;
}

struct freed_large {
    double bytes, variance;
};

static void add_freed_large(void *context, const struct site_reading *site) {
    struct freed_large *freed = context;
    const struct site_values *values = &site->values;
    if (site->kind == SITE_HEAP && UINT64_C(1) << site->size_class >= USUAL_THRESHOLD) {
        double bytes = (double)(values->allocated_bytes - values->live_bytes);
        double size = (double)values->allocated_bytes / (double)values->allocated_objects;
        freed->bytes += bytes;
        freed->variance += site->rate > 1 ? bytes * size / expm1(size / (double)site->rate) : 0;
    }
}

/* Small blocks leave large holes too, and no threshold helps with those. The result is an upper
 * bound, so the large blocks count with the most that their samples can stand for. */
static double threshold_saving(const struct tally *tally) {
    const struct still *still = tally->survey->still;
    struct freed_large freed = {still->has_library ? 0 : INFINITY};
    if (still->has_library) {
        reader_visit_sites(&still->ledger.ledger, add_freed_large, &freed);
    }
    return tally->in_large_tops +
           fmin(tally->in_large_holes, freed.bytes + SURENESS * sqrt(freed.variance));
}

static void set_figures(const struct tally *tally, double most_in_arena) {
    double *figures = tally->books->figures;
    figures[FIGURE_TRIMMABLE] = tally->trimmable;
    figures[FIGURE_PINNED] = tally->pins.total;
    figures[FIGURE_CACHED] = tally->cached;
    figures[FIGURE_TOPS] = tally->tops;
    figures[FIGURE_ARENA_SAVING] = tally->free - most_in_arena;
    figures[FIGURE_ARENAS] = figures[FIGURE_RAISED_THRESHOLD] = figures[FIGURE_GAUGE_AGE] = 0;
    FOR_EACH (owner, tally->survey->mallocs) {
        figures[FIGURE_ARENAS] += (double)owner->arenas.count;
        figures[FIGURE_RAISED_THRESHOLD] =
            fmax(figures[FIGURE_RAISED_THRESHOLD], (double)owner->raised_threshold);
    }
    figures[FIGURE_THRESHOLD_SAVING] =
        figures[FIGURE_RAISED_THRESHOLD] > 0 ? threshold_saving(tally) : 0;
    memcpy(figures + FIGURE_FIRST_GAUGE, tally->gauges, sizeof tally->gauges);
}

struct heap_walk glibc_account(struct books *books, bool is_only_heap) {
    struct glibc_survey survey = glibc_make_survey(books->still);
    if (survey.result.coverage != HEAP_UNKNOWN) {
        struct tally tally = {books, &survey};
        FOR_EACH (cache, survey.caches) {
            keyed_add(&tally.caches, cache, sizeof *cache);
        }
        double most_in_arena = enter_all(&tally);
        if (is_only_heap || survey.heaps.count + survey.mappings.count > 0) {
            books_add(books, PART_HEAP_LIVE, tally.live.total);
            books_add(books, PART_HEAP_FREE, tally.free);
            books_add(books, PART_HEAP_OVERHEAD, tally.overhead);
            books_add(books, FIGURE_UNTOUCHED, tally.untouched.total);
        }
        if (is_only_heap && survey.result.coverage == HEAP_WHOLE) {
            set_figures(&tally, most_in_arena);
        }
        strata_finish(&tally.live, CHARGE_HEAP, &books->charges);
        strata_finish(&tally.untouched, CHARGE_UNTOUCHED, &books->charges);
        strata_finish(&tally.pins, CHARGE_PINS, &books->charges);
        keyed_free(&tally.caches);
    }
    glibc_free_survey(&survey);
    return survey.result;
}
