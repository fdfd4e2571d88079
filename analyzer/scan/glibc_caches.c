/* Thread caches. The chunks in one are free and the cache itself is malloc's, though all seem to be
 * in use. A cache is found through libc's thread-local data, where the pointer to it is close to a
 * pointer to an arena, which the program has no reason to hold. */
#include "scan/glibc_survey.h"

#ifdef __x86_64__
/* Thread-local data lies below the thread pointer, and the word after that points to its table. */
enum { TOWARDS_LOCAL_DATA = -8, MODULE_TABLE = 8 };
#else
enum { TOWARDS_LOCAL_DATA = 8, MODULE_TABLE = 0 };
#endif

/* How far the two pointers can be apart. They are neighbours until 2.42. Since then the cache's has
 * an initial value, which puts it at the start of libc's thread-local data. */
enum { NEIGHBOUR = 16, FARTHEST_BEFORE = 80 };
/* libc's other thread-local pointers lead to smaller blocks than this. */
enum { SMALLEST_CACHE = 0x240 };
/* Each of these bins has one size. Any others have a range of larger ones. */
enum { SMALL_BINS = 64 };
/* How far after the main arena the key of cached chunks can be, in the zeroed data of libc. */
enum { KEY_FARTHEST = 64 << 10 };

/* A count for each bin, and then the first block of each. */
struct layout {
    uint64_t bins, count_size;
    bool counts_room; /* and not chunks */
    bool has_keys;    /* the second word of a cached block marks it as one */
};

static const struct layout LAYOUTS[] = {
    {76, 2, true, true},   /* since 2.42 */
    {64, 2, false, true},  /* since 2.30 */
    {64, 1, false, false}, /* since 2.26 */
};

struct cache {
    struct glibc_malloc *owner;
    const struct layout *layout;
    uint64_t address;
    bool is_mangled;
    /* What reading it has shown. */
    uint64_t chunks, miscounted, key;
};

static uint64_t first_in_bin(struct glibc_survey *survey, const struct cache *cache, uint64_t bin) {
    const struct layout *layout = cache->layout;
    return glibc_word(survey, cache->address + layout->bins * layout->count_size + bin * 8);
}

static uint64_t count_of_bin(struct glibc_survey *survey, const struct cache *cache, uint64_t bin) {
    const struct layout *layout = cache->layout;
    uint64_t count = glibc_word(survey, cache->address + bin * layout->count_size) &
                     (layout->count_size == 1 ? UINT8_MAX : UINT16_MAX);
    return layout->counts_room ? cache->owner->cache_depth - count : count;
}

static bool belongs_in_bin(struct glibc_survey *survey, uint64_t block, uint64_t bin) {
    uint64_t size = glibc_size(glibc_head(survey, block - CHUNK_HEADER));
    uint64_t least = CHUNK_SMALLEST + (bin < SMALL_BINS ? bin : SMALL_BINS) * CHUNK_ALIGNMENT;
    return block % CHUNK_ALIGNMENT == 0 && (bin < SMALL_BINS ? size == least : size >= least) &&
           !glibc_is_ruled_out(survey, block);
}

static bool check_bin(struct glibc_survey *survey, struct cache *cache, uint64_t bin) {
    uint64_t length = 0;
    for (uint64_t block = first_in_bin(survey, cache, bin); block;
         block = glibc_link(survey, block, cache->is_mangled)) {
        if (!belongs_in_bin(survey, block, bin) || length++ > cache->owner->cache_depth ||
            !glibc_take_step(survey)) {
            return false;
        }
        /* A block that is on its way in or out has no key. */
        uint64_t key = cache->layout->has_keys ? glibc_word(survey, block + 8) : 0;
        if (key && cache->key && key != cache->key) {
            return false;
        }
        cache->key = key ? key : cache->key;
    }
    uint64_t count = count_of_bin(survey, cache, bin);
    cache->chunks += length;
    cache->miscounted += count == length ? 0 : count + 1 == length || count == length + 1 ? 1 : 2;
    return true;
}

static bool check_lists(struct glibc_survey *survey, struct cache *cache) {
    uint64_t head = glibc_head(survey, cache->address - CHUNK_HEADER);
    uint64_t size = cache->layout->bins * (cache->layout->count_size + 8) + 8;
    if (!(head & IS_MAPPED) && glibc_size(head) - size > CHUNK_SMALLEST) {
        return false;
    }
    for (uint64_t bin = 0; bin < cache->layout->bins; bin++) {
        if (!check_bin(survey, cache, bin)) {
            return false;
        }
    }
    return true;
}

typedef bool cache_test(struct glibc_survey *survey, const struct cache *cache);

/* Finds a layout in which the block is a cache that passes the test. */
static bool read_cache(struct glibc_survey *survey, struct glibc_malloc *owner, uint64_t block,
                       cache_test *test, struct cache *cache) {
    size_t possible = !owner->has_fast_bins ? 1 : owner->knows_huge_pages ? 2 : 3;
    for (size_t i = 0; i < possible; i++) {
        for (int is_mangled = 1; is_mangled >= owner->knows_huge_pages; is_mangled--) {
            *cache = (struct cache){
                .owner = owner, .layout = &LAYOUTS[i], .address = block, .is_mangled = is_mangled};
            if (check_lists(survey, cache) && test(survey, cache)) {
                return true;
            }
        }
    }
    return false;
}

/* Its thread may have been stopped between changing a list and its count. */
static bool is_counted_rightly(struct glibc_survey *survey, const struct cache *cache) {
    (void)survey;
    return cache->miscounted <= 1;
}

/* The key is the cache's address until 2.33. Since then it is a random word in libc's data. */
static bool has_secret_key(struct glibc_survey *survey, const struct cache *cache) {
    if (cache->key == cache->address) {
        return !cache->owner->knows_huge_pages;
    }
    if (cache->key >> 48 == 0 || !cache->is_mangled) {
        return false;
    }
    if (cache->owner->cache_key) {
        return cache->key == cache->owner->cache_key;
    }
    for (uint64_t offset = 0; offset < KEY_FARTHEST && glibc_take_step(survey); offset += 8) {
        if (glibc_word(survey, cache->owner->arenas.items[0] + offset) == cache->key) {
            return true;
        }
    }
    return false;
}

static void take_cache(struct glibc_survey *survey, const struct cache *cache) {
    if (cache->key && cache->key != cache->address) {
        cache->owner->cache_key = cache->key;
    }
    glibc_rule_out(survey, cache->address);
    VECTOR_PUSH(survey->caches, cache->address);
    for (uint64_t bin = 0; bin < cache->layout->bins; bin++) {
        for (uint64_t block = first_in_bin(survey, cache, bin); block;
             block = glibc_link(survey, block, cache->is_mangled)) {
            glibc_rule_out(survey, block);
        }
    }
}

static bool is_arena(const struct glibc_malloc *owner, uint64_t address) {
    if (address == owner->arenas.items[0]) {
        return true;
    }
    if (owner->arenas.count > 1 && (address - owner->arenas.items[1]) % 4096 == 0) {
        FOR_EACH (arena, owner->arenas) {
            if (*arena == address) {
                return true;
            }
        }
    }
    return false;
}

/* Returns the offset of the pointer to a thread's arena from its thread pointer, or 0. Further out
 * there may be a stack with such pointers, so the nearest in any thread counts. */
static uint64_t find_arena_offset(struct glibc_survey *survey, const struct glibc_malloc *owner) {
    uint64_t nearest = UINT64_MAX;
    FOR_EACH (thread, survey->still->threads) {
        const struct region *region = still_region_at(survey->still, thread->thread_pointer);
        for (uint64_t words = 1; region && words < nearest && glibc_take_step(survey); words++) {
            uint64_t slot = thread->thread_pointer + words * (uint64_t)TOWARDS_LOCAL_DATA;
            if (slot / 8 == thread->stack_pointer / 8) {
                break;
            }
            if (slot < region->start || slot >= region->end) {
                region = still_region_at(survey->still, slot);
                region = region && region->is_writable ? region : NULL;
            }
            nearest = is_arena(owner, glibc_word(survey, slot)) ? words : nearest;
        }
    }
    return nearest == UINT64_MAX ? 0 : nearest * (uint64_t)TOWARDS_LOCAL_DATA;
}

/* A cache of a size that we do not know must not go unnoticed. */
static bool may_be_cache(struct glibc_survey *survey, uint64_t block) {
    uint64_t head = glibc_head(survey, block - CHUNK_HEADER);
    uint64_t size = glibc_size(head);
    return block % CHUNK_ALIGNMENT == 0 && size >= SMALLEST_CACHE &&
           (glibc_is_cache_sized(size) || head & IS_MAPPED || glibc_heap_at(survey, block)) &&
           glibc_is_anonymous(survey, block, block + size - CHUNK_HEADER);
}

/* Returns false if the thread seems to have a cache that cannot be read. */
static bool read_thread(struct glibc_survey *survey, struct glibc_malloc *owner,
                        uint64_t arena_slot) {
    uint64_t lowest = arena_slot - (owner->has_fast_bins ? NEIGHBOUR : FARTHEST_BEFORE);
    uint64_t end = owner->has_fast_bins ? arena_slot + NEIGHBOUR + 8 : arena_slot - NEIGHBOUR;
    bool is_sound = true;
    for (uint64_t slot = lowest; slot != end; slot += 8) {
        uint64_t block = glibc_word(survey, slot);
        struct cache cache;
        if (slot == arena_slot || !may_be_cache(survey, block)) {
            continue;
        }
        if (glibc_is_ruled_out(survey, block)) {
            return true;
        }
        if (read_cache(survey, owner, block, is_counted_rightly, &cache)) {
            take_cache(survey, &cache);
            return true;
        }
        is_sound = false;
    }
    return is_sound;
}

static bool may_have_other_caches(struct glibc_survey *survey, struct glibc_malloc *owner) {
    FOR_EACH (block, survey->cache_sized) {
        struct cache cache;
        if (!glibc_is_ruled_out(survey, *block) &&
            read_cache(survey, owner, *block, is_counted_rightly, &cache)) {
            return true;
        }
    }
    return false;
}

/* The first module's thread-local data is at the same offset from every thread pointer. */
static uint64_t first_module_offset(struct glibc_survey *survey, uint64_t thread_pointer) {
    uint64_t table = glibc_word(survey, thread_pointer + MODULE_TABLE);
    return glibc_word(survey, table + 16) - thread_pointer;
}

/* The child of a fork keeps the stacks of the threads that it has lost, with their local data. */
static void read_lost_threads(struct glibc_survey *survey, struct glibc_malloc *owner,
                              uint64_t arena_offset) {
    uint64_t model = survey->still->threads.items[0].thread_pointer;
    uint64_t module_offset = first_module_offset(survey, model);
    uint64_t slot = 0;
    while ((slot = glibc_next_unclaimed(survey, slot)) != GLIBC_NO_ADDRESS) {
        for (uint64_t end = glibc_round_up(slot + 1, survey->still->page_size); slot < end;
             slot += 8) {
            if (is_arena(owner, glibc_word(survey, slot)) &&
                first_module_offset(survey, slot - arena_offset) == module_offset &&
                !read_thread(survey, owner, slot)) {
                glibc_give_up(survey, HEAP_UNKNOWN, false,
                              "the cache of a thread that a fork left behind is damaged");
            }
        }
    }
}

/* No thread points to a cache that is being emptied as its thread ends, or whose lost thread's
 * stack has been used again. If it holds chunks, their key proves what it is. */
static void read_orphans(struct glibc_survey *survey, struct glibc_malloc *owner) {
    FOR_EACH (block, survey->cache_sized) {
        struct cache cache;
        if (!glibc_is_ruled_out(survey, *block) &&
            read_cache(survey, owner, *block, has_secret_key, &cache)) {
            take_cache(survey, &cache);
        }
    }
}

void glibc_read_caches(struct glibc_survey *survey) {
    FOR_EACH (owner, survey->mallocs) {
        uint64_t arena_offset = find_arena_offset(survey, owner);
        FOR_EACH (thread, survey->still->threads) {
            if (arena_offset &&
                !read_thread(survey, owner, thread->thread_pointer + arena_offset)) {
                glibc_give_up(survey, HEAP_UNKNOWN, true,
                              "a thread's cache of free chunks is damaged, or was being changed");
            }
        }
        if (arena_offset && may_have_other_caches(survey, owner)) {
            read_lost_threads(survey, owner, arena_offset);
        }
    }
    FOR_EACH (owner, survey->mallocs) {
        read_orphans(survey, owner);
    }
    if (survey->steps_left == 0) {
        glibc_give_up(survey, HEAP_UNKNOWN, false, "too much of its memory looks like malloc's");
    }
}
