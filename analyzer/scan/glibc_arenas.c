/* Finds each copy of malloc by the shape of two of its variables: the main arena, which is in a
 * ring with the others, and the parameters. Both are in the data of libc or of a static program. */
#include "scan/glibc_survey.h"

/* Where `top` is in an arena: after the fast bins since 2.27, and without them since 2.43. */
enum { TOP_AFTER_FAST_BINS = 96 };
static const uint64_t TOP_OFFSETS[] = {TOP_AFTER_FAST_BINS, 8, 16};

/* Both variables are in one source file, so the linker puts them close together. */
enum { PARAMETERS_FARTHEST = 8192 };
/* Far more than the eight for each processor that malloc makes. It ends a ring that is broken. */
enum { MOST_ARENAS = 1 << 16 };

/* An arena other than the main one follows the header of its first heap, which points to it. */
static bool is_other_arena(struct glibc_survey *survey, uint64_t address) {
    uint64_t header = address % 4096;
    return (header == 32 || header == 48) && glibc_word(survey, address - header) == address;
}

/* The last bin is never used, so both of its links lead to itself. */
static bool has_bins(struct glibc_survey *survey, uint64_t top_field) {
    uint64_t bin = top_field + ARENA_LAST_BIN;
    return glibc_word(survey, bin + 16) == bin && glibc_word(survey, bin + 24) == bin;
}

static bool read_ring(struct glibc_survey *survey, struct glibc_malloc *found, uint64_t main) {
    uint64_t arena = main;
    do {
        if (!has_bins(survey, arena + found->top_offset) || found->arenas.count == MOST_ARENAS ||
            (arena != main && !is_other_arena(survey, arena)) || !glibc_take_step(survey)) {
            return false;
        }
        VECTOR_PUSH(found->arenas, arena);
        arena = glibc_word(survey, arena + found->top_offset + ARENA_NEXT);
    } while (arena != main);
    return true;
}

/* Offsets from the parameters' field sbrk_base. Huge pages brought new fields before the counts. */
enum {
    OLD_ARENA_TEST = -48,
    OLD_COUNTS = -32,
    HUGE_PAGE_SIZE = -48,
    COUNTS = -36,
    MAPPED_BYTES = -16,
    MOST_MAPPED_BYTES = -8,
    CACHE_BINS = 8,
    LARGEST_CACHED = 16,
    CACHE_DEPTH = 24,
};
/* The counts are four ints. */
enum { MAPPED_COUNT = 0, MAPPED_COUNT_LIMIT = 4, IS_THRESHOLD_FIXED = 12 };

static uint64_t field(struct glibc_survey *survey, uint64_t base, int offset) {
    return glibc_word(survey, base + (uint64_t)offset);
}

/* The number of bins follows from the largest size, up to 64 of them. */
static bool has_cache_settings(struct glibc_survey *survey, uint64_t base) {
    uint64_t bins = field(survey, base, CACHE_BINS);
    uint64_t largest = field(survey, base, LARGEST_CACHED);
    return bins >= 1 && bins <= 64 && largest + 16 >= bins * 16 &&
           largest <= (bins < 64 ? bins * 16 + 48 : 8 << 20) &&
           field(survey, base, CACHE_DEPTH) <= UINT16_MAX;
}

/* When malloc raises its threshold for mapping, it sets that for trimming to twice as much. The two
 * are the first and the third of the parameters, whose number differs between versions. */
static uint64_t find_raised_threshold(struct glibc_survey *survey, uint64_t base) {
    enum { NEAREST = -56, FARTHEST = -96, USUAL = 128 << 10, LARGEST = 32 << 20 };
    for (int offset = NEAREST; offset >= FARTHEST; offset -= 8) {
        uint64_t threshold = field(survey, base, offset);
        if (threshold > USUAL && threshold <= LARGEST &&
            field(survey, base, offset - 16) == 2 * threshold) {
            return threshold;
        }
    }
    return 0;
}

static bool read_parameters(struct glibc_survey *survey, struct glibc_malloc *found, uint64_t base,
                            bool has_memory) {
    /* What used to be at this place is a number of arenas, which is small and not 0. */
    uint64_t arena_test = field(survey, base, OLD_ARENA_TEST);
    bool knows_huge_pages = arena_test == 0 || arena_test >= MOST_ARENAS;
    uint64_t huge_page_size = knows_huge_pages ? field(survey, base, HUGE_PAGE_SIZE) : 0;
    int counts = knows_huge_pages ? COUNTS : OLD_COUNTS;
    uint64_t first_memory = field(survey, base, 0);
    uint64_t mapped_bytes = field(survey, base, MAPPED_BYTES);
    if (!has_cache_settings(survey, base) || (huge_page_size & (huge_page_size - 1)) ||
        (uint32_t)field(survey, base, counts + IS_THRESHOLD_FIXED) > 1 ||
        (mapped_bytes | field(survey, base, MOST_MAPPED_BYTES)) % CHUNK_ALIGNMENT != 0) {
        return false;
    }
    /* Mostly zeros would pass so far. But malloc has memory, or else is allowed to map some. */
    if (has_memory
            ? !glibc_is_anonymous(survey, first_memory, first_memory + 1)
            : first_memory || (int32_t)field(survey, base, counts + MAPPED_COUNT_LIMIT) < 1) {
        return false;
    }
    /* So would libc's argv and argc, if the program has no arguments. */
    if (has_memory && strcmp(still_region_at(survey->still, first_memory)->path, "[stack]") == 0) {
        return false;
    }
    found->knows_huge_pages = knows_huge_pages;
    found->huge_page_size = huge_page_size;
    found->mapped_count = (uint32_t)field(survey, base, counts + MAPPED_COUNT);
    found->mapped_bytes = mapped_bytes;
    found->first_memory = first_memory;
    found->raised_threshold = (uint32_t)field(survey, base, counts + IS_THRESHOLD_FIXED)
                                  ? 0
                                  : find_raised_threshold(survey, base);
    found->cache_depth = field(survey, base, CACHE_DEPTH);
    return true;
}

static bool find_parameters(struct glibc_survey *survey, struct glibc_malloc *found) {
    uint64_t arena = found->arenas.items[0];
    uint64_t top_field = arena + found->top_offset;
    bool has_memory = glibc_word(survey, top_field + ARENA_SYSTEM_MEMORY) != 0;
    unsigned matches = 0;
    for (uint64_t base = arena - PARAMETERS_FARTHEST; base < arena + PARAMETERS_FARTHEST;
         base += 8) {
        bool is_in_arena = base >= arena && base < top_field + ARENA_END;
        matches += !is_in_arena && read_parameters(survey, found, base, has_memory);
    }
    return matches == 1;
}

/* Says whether there is a main arena with its `top` field here, and adds it if it is in use. */
static bool try_main_arena(struct glibc_survey *survey, uint64_t top_field) {
    uint64_t next = glibc_word(survey, top_field + ARENA_NEXT);
    if (top_field - next > TOP_AFTER_FAST_BINS && !is_other_arena(survey, next)) {
        return false;
    }
    for (size_t i = 0; i < sizeof TOP_OFFSETS / sizeof *TOP_OFFSETS; i++) {
        uint64_t arena = top_field - TOP_OFFSETS[i];
        /* Until the first call, it has only its link to itself and a count of one thread. */
        if (next == arena && glibc_word(survey, top_field) == 0 &&
            glibc_word(survey, top_field + ARENA_NEXT + 16) == 1 &&
            glibc_word(survey, top_field + ARENA_SYSTEM_MEMORY) == 0) {
            return true;
        }
        struct glibc_malloc found = {.top_offset = TOP_OFFSETS[i],
                                     .has_fast_bins = TOP_OFFSETS[i] == TOP_AFTER_FAST_BINS};
        if (read_ring(survey, &found, arena) && find_parameters(survey, &found)) {
            VECTOR_PUSH(survey->mallocs, found);
            return true;
        }
        free(found.arenas.items);
    }
    return false;
}

static bool search_data(struct glibc_survey *survey, const struct region *region) {
    for (uint64_t address = region->start; address < region->end; address += 8) {
        if (address % survey->still->page_size == 0 && !survey->running) {
            address = glibc_next_copied(survey, address, region->end);
        }
        if (address < region->end && try_main_arena(survey, address - ARENA_NEXT)) {
            return true;
        }
    }
    return false;
}

static bool is_libc(const char *path) {
    const char *name = strrchr(path, '/');
    return name && (strncmp(name, "/libc.so.6", 10) == 0 || strncmp(name, "/libc-2.", 8) == 0);
}

void glibc_find_mallocs(struct glibc_survey *survey) {
    const struct region *regions = survey->still->regions.items;
    size_t count = survey->still->regions.count;
    bool has_any = false;
    for (size_t i = 0; i < count;) {
        /* A loaded file is a run of regions in which data follows code. */
        const char *path = regions[i].path;
        bool has_code = false;
        bool has_data = false;
        bool has_malloc = false;
        for (; i < count && strcmp(regions[i].path, path) == 0; i++) {
            /* A running process has the library, so its malloc is in no static program. */
            has_code |=
                regions[i].is_executable && path[0] == '/' && (!survey->running || is_libc(path));
            if (has_code && regions[i].is_writable && !regions[i].is_shared) {
                has_data = true;
                has_malloc = has_malloc || search_data(survey, &regions[i]);
            }
        }
        has_any |= has_malloc;
        if (has_data && !has_malloc && is_libc(path)) {
            glibc_give_up(survey, HEAP_UNKNOWN, true,
                          "malloc's arenas are damaged, or this version of glibc is not known");
        }
    }
    if (!has_any) {
        glibc_give_up(survey, HEAP_UNKNOWN, false, "it has no malloc of a known version of glibc");
    }
}
