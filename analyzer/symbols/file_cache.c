#include "symbols/file_cache.h"

#include "support/progress.h"

#include <limits.h>
#include <string.h>

/* The files of the last two turns stay open whatever they take. Of the others, the most recent stay
 * within these limits. */
#define SPARED_TURNS 2
#define MOST_FILES 512
#define MOST_DESCRIPTORS (ELF_GUARD_MOST_MAPPED / 2)
#define MOST_BYTES (UINT64_C(256) << 20)
/* A file that changes once is opened again at once. */
#define MOST_CHANGES 2

static void close_file(struct cached_file *cached) {
    if (cached->map) {
        source_map_close(cached->map);
    }
    debug_file_close(&cached->file);
    cached->map = NULL;
    cached->state = (struct elf_state){0};
    cached->is_sought = false;
}

/* Returns whether it has changed. */
static bool inspect(struct cached_file *cached) {
    cached->state = cached->map ? source_map_inspect(cached->map) : (struct elf_state){0};
    return cached->state.has_changed;
}

static void give_up_changed(struct cached_file *cached) {
    cached->has_lost_lines |= cached->file.has_dwarf;
    close_file(cached);
    cached->changes++;
}

/* Without a build id, a path may stand for another file in each process. */
static struct cached_file *entry_for(struct file_cache *cache, const struct mapping *mapping,
                                     int64_t loaded) {
    loaded = *mapping->build_id ? 0 : loaded;
    FOR_EACH (cached, cache->files) {
        if (cached->loaded == loaded && strcmp(cached->build_id, mapping->build_id) == 0 &&
            strcmp(cached->path, mapping->path) == 0) {
            return cached;
        }
    }
    VECTOR_PUSH(cache->files, {.build_id = memory_copy_text(mapping->build_id),
                               .path = memory_copy_text(mapping->path),
                               .loaded = loaded});
    return &cache->files.items[cache->files.count - 1];
}

static uint64_t stamp_of(const struct debug_search *search, const struct mapping *mapping) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", search->sysroot ? search->sysroot : "", mapping->path);
    return elf_guard_stamp(path);
}

static void revisit(struct cached_file *cached, const struct debug_search *search,
                    const struct mapping *mapping) {
    cached->changes = 0;
    if (inspect(cached)) {
        give_up_changed(cached);
    } else if (cached->has_lost_lines) {
        close_file(cached);
    } else if (cached->is_sought && !cached->map) {
        /* The file may have been half written when it was last tried. */
        uint64_t stamp = stamp_of(search, mapping);
        cached->is_sought = stamp == 0 || stamp == cached->stamp;
    }
}

static void seek(struct cached_file *cached, const struct debug_search *search,
                 const struct mapping *mapping, int64_t loaded) {
    cached->is_sought = true;
    cached->stamp = stamp_of(search, mapping);
    cached->file = debug_file_find(search, mapping, loaded);
    progress_show("Reading debug information for", mapping->path, 0, 0);
    const struct debug_origin origin = {search, mapping, cached->file.path};
    cached->map = cached->file.elf ? source_map_open(&cached->file, &origin) : NULL;
    cached->has_lost_lines &= !cached->file.has_dwarf;
}

const struct cached_file *file_cache_find(struct file_cache *cache,
                                          const struct debug_search *search,
                                          const struct mapping *mapping, int64_t loaded) {
    struct cached_file *cached = entry_for(cache, mapping, loaded);
    if (cached->last_turn != cache->turn) {
        cached->last_turn = cache->turn;
        revisit(cached, search, mapping);
    }
    if (!cached->is_sought && cached->changes < MOST_CHANGES) {
        seek(cached, search, mapping, loaded);
    }
    if (cached->has_lost_lines) {
        debug_search_warn("%s gives no source lines: it or its debug file was truncated or "
                          "rewritten while it was open. Give a copy with --debug-dir.",
                          mapping->path);
    }
    return cached;
}

bool file_cache_confirm(struct file_cache *cache) {
    bool all_stand = true;
    FOR_EACH (cached, cache->files) {
        if (cached->last_turn == cache->turn && inspect(cached)) {
            give_up_changed(cached);
            all_stand = false;
        }
    }
    /* A page can also be lost to an error of the disk, and then there is no telling whose it was.
     */
    if (elf_guard_take_fault() && all_stand) {
        FOR_EACH (cached, cache->files) {
            if (cached->last_turn == cache->turn && cached->map) {
                give_up_changed(cached);
                all_stand = false;
            }
        }
    }
    return all_stand;
}

void file_cache_begin_turn(struct file_cache *cache) {
    cache->turn++;
    elf_guard_begin();
}

static void forget_from(struct file_cache *cache, size_t first) {
    while (cache->files.count > first) {
        struct cached_file *cached = &cache->files.items[--cache->files.count];
        close_file(cached);
        free(cached->build_id);
        free(cached->path);
    }
}

static int most_recent_first(const void *one, const void *other) {
    return COMPARE(((const struct cached_file *)other)->last_turn,
                   ((const struct cached_file *)one)->last_turn);
}

void file_cache_end_turn(struct file_cache *cache) {
    VECTOR_SORT(cache->files, most_recent_first);
    struct elf_state total = {0};
    size_t kept = 0;
    FOR_EACH (cached, cache->files) {
        total.bytes += cached->state.bytes;
        total.descriptors += cached->state.descriptors;
        if (cached->last_turn + SPARED_TURNS <= cache->turn &&
            (kept >= MOST_FILES || total.descriptors > MOST_DESCRIPTORS ||
             total.bytes > MOST_BYTES)) {
            break;
        }
        kept++;
    }
    forget_from(cache, kept);
    elf_guard_end();
}

void file_cache_free(struct file_cache *cache) {
    forget_from(cache, 0);
    free(cache->files.items);
}
