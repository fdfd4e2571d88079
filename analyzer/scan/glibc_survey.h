/* What the parts of the walk of glibc's heap share. They fill a survey in the order in which they
 * are declared here, and only then is anything visited. */
#ifndef HEAPPROF_SCAN_GLIBC_SURVEY_H
#define HEAPPROF_SCAN_GLIBC_SURVEY_H

#include "scan/heap_walk.h"
#include "target/still.h"

#include <string.h>

/* A chunk is a header and then a block. The header's first word is the size of the chunk before, if
 * that is free. Its second word, the head, is the chunk's own size with flags in the low bits. */
enum { CHUNK_HEADER = 16, CHUNK_ALIGNMENT = 16, CHUNK_SMALLEST = 32 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, IN_OTHER_ARENA = 4, HEAD_FLAGS = 7 };

/* Offsets from an arena's `top` field. Only the fields before that one differ between versions. */
enum { ARENA_LAST_BIN = 2016, ARENA_NEXT = 2064, ARENA_SYSTEM_MEMORY = 2088, ARENA_END = 2104 };

/* One copy of malloc. There is another in each namespace of dlmopen. */
struct glibc_malloc {
    VECTOR(uint64_t) arenas; /* the main one is the first */
    uint64_t top_offset;     /* within an arena */
    bool has_fast_bins;      /* until 2.42 */
    bool knows_huge_pages;   /* since 2.35 */
    uint64_t huge_page_size; /* 0 unless it was asked to use them */
    uint64_t first_memory;   /* where the main arena's memory began */
    uint64_t mapped_count, mapped_bytes;
    uint64_t raised_threshold; /* for mapping a chunk, if malloc has raised it itself, or else 0 */
    uint64_t cache_depth;      /* the most chunks in one bin of a thread cache */
    uint64_t cache_key;        /* what marks a cached chunk, or 0 while we have seen none */
};

/* Memory that holds nothing but chunks. */
struct glibc_heap {
    uint64_t arena; /* 0 for any main arena, whose pieces do not say whose they are */
    uint64_t start, end;
    uint64_t first, last;   /* chunks: the last is the top chunk or a fencepost */
    uint64_t *no_blocks;    /* a bit for every 16 bytes: the chunk there only seems to be in use */
    uint64_t *in_fast_bins; /* likewise, for those of them that malloc_trim would merge */
};

/* A chunk that has a mapping to itself. */
struct glibc_mapping {
    uint64_t start, end;
    uint64_t block, block_size;
    bool is_no_block;
};

/* A process that runs on while its words are read, a page at a time. */
struct glibc_running {
    int memory; /* its mem file */
    uint8_t page[4096];
};

struct glibc_survey {
    const struct still *still;
    struct glibc_running *running; /* NULL unless the copy has only a map */
    struct heap_walk result;
    VECTOR(struct glibc_malloc) mallocs;
    VECTOR(struct glibc_heap) heaps;       /* those that proved sound, by address */
    VECTOR(struct glibc_mapping) mappings; /* by address */
    VECTOR(uint64_t) cache_sized;          /* blocks in use that are as large as a thread cache */
    VECTOR(uint64_t) caches;               /* those that are one */
    /* Following links and trying guesses use up steps, so that no heap can make the walk hang. */
    uint64_t steps_left;
    /* The region that was read last. */
    uint64_t window_start, window_size;
    const uint8_t *window;
};

void glibc_find_mallocs(struct glibc_survey *survey);
void glibc_find_heaps(struct glibc_survey *survey);
void glibc_find_mappings(struct glibc_survey *survey);
void glibc_read_fast_bins(struct glibc_survey *survey);
void glibc_read_caches(struct glibc_survey *survey);

/* Lowers the coverage to at most this. */
void glibc_give_up(struct glibc_survey *survey, enum heap_coverage coverage, bool is_worth_retrying,
                   const char *trouble);

/* Returns the first address from `from` on whose page was copied, or else `limit`. */
uint64_t glibc_next_copied(const struct glibc_survey *survey, uint64_t from, uint64_t limit);
/* Likewise, but only in private anonymous memory that is in no heap or mapping of the survey. */
uint64_t glibc_next_unclaimed(const struct glibc_survey *survey, uint64_t from);
#define GLIBC_NO_ADDRESS UINT64_MAX
/* Says whether all of this is private anonymous memory. It may be in several regions. */
bool glibc_is_anonymous(const struct glibc_survey *survey, uint64_t start, uint64_t end);

struct glibc_heap *glibc_heap_at(const struct glibc_survey *survey, uint64_t address);
struct glibc_mapping *glibc_mapping_at(const struct glibc_survey *survey, uint64_t address);
/* Notes that a chunk is free or malloc's own. Returns false if that was known. */
bool glibc_rule_out(struct glibc_survey *survey, uint64_t block);
bool glibc_is_ruled_out(const struct glibc_survey *survey, uint64_t block);

/* These two work on either of a heap's sets of bits. The second returns false if it was set. */
static inline bool glibc_has_bit(const struct glibc_heap *heap, const uint64_t *bits,
                                 uint64_t block) {
    uint64_t index = (block - heap->start) / CHUNK_ALIGNMENT;
    return bits && bits[index / 64] >> index % 64 & 1;
}
bool glibc_set_bit(const struct glibc_heap *heap, uint64_t **bits, uint64_t block);

static inline bool glibc_heap_rules_out(const struct glibc_heap *heap, uint64_t block) {
    return glibc_has_bit(heap, heap->no_blocks, block);
}

uint64_t glibc_word_elsewhere(struct glibc_survey *survey, uint64_t address);

/* Returns 0 if there is no such word. */
static inline uint64_t glibc_word(struct glibc_survey *survey, uint64_t address) {
    uint64_t word;
    if (address - survey->window_start >= survey->window_size) {
        return glibc_word_elsewhere(survey, address);
    }
    memcpy(&word, survey->window + (address - survey->window_start), sizeof word);
    return word;
}

static inline uint64_t glibc_head(struct glibc_survey *survey, uint64_t chunk) {
    return glibc_word(survey, chunk + 8);
}

static inline uint64_t glibc_size(uint64_t head) {
    return head & ~(uint64_t)HEAD_FLAGS;
}

/* Since 2.32, a link of a fast bin or thread cache is mixed with the address that it is at. */
static inline uint64_t glibc_link(struct glibc_survey *survey, uint64_t block, bool is_mangled) {
    return glibc_word(survey, block) ^ (is_mangled ? block >> 12 : 0);
}

/* A thread cache has 64 counts of one byte until 2.29, of two until 2.41, and 76 of those since.
 * It may have been given 16 bytes that were too few to split off, and 2.43 may ask for 16 more. */
static inline bool glibc_is_cache_sized(uint64_t size) {
    return size - 0x250 <= 16 || size - 0x290 <= 16 || size - 0x300 <= 32;
}

static inline bool glibc_take_step(struct glibc_survey *survey) {
    return survey->steps_left > 0 && survey->steps_left-- > 0;
}

static inline uint64_t glibc_round_up(uint64_t value, uint64_t power_of_two) {
    return (value + power_of_two - 1) & -power_of_two;
}

#endif
