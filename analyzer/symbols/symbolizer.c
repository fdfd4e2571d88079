#include "symbols/symbolizer.h"

#include "base/text.h"
#include "support/progress.h"
#include "symbols/folded_code.h"
#include "symbols/likely_file.h"
#include "symbols/source_map.h"

#include <limits.h>
#include <string.h>

#define UNCHECKED_NAMES                                                                            \
    WARNING_PREFIX                                                                                 \
    "the dump has no build ids, so a file that was rebuilt since could give wrong names"

/* A mapping's file, looked for when its first location needs it. */
struct mapping_source {
    bool sought;
    struct source_map *map;
    struct debug_origin origin;
    uint64_t shift;
    bool has_dwarf; /* and lacks none of its parts, so a later run has nothing to add */
};

bool symbolizer_is_runtime(const char *path) {
    static const char *const beginnings[] = {"libc.so",      "libc-2.",       "ld-linux",
                                             "libstdc++.so", "libc++.so",     "libc++abi.so",
                                             "libgcc_s.so",  "libpthread.so", "libdl.so"};
    for (size_t i = 0; i < COUNT_OF(beginnings); i++) {
        if (strncmp(text_base_name(path), beginnings[i], strlen(beginnings[i])) == 0) {
            return true;
        }
    }
    return false;
}

/* `likely_path` is the file that has been found to fit a dump without build ids, or NULL. */
static const struct cached_file *file_for(struct symbolizer *symbolizer,
                                          const struct profile *profile,
                                          const struct mapping *mapping, const char *likely_path) {
    const struct debug_search *search = symbolizer->search;
    if (!likely_path) {
        int64_t started = profile_number_fact(profile, FACT_STARTED);
        return file_cache_find(&symbolizer->files, search, mapping,
                               started >= 0 ? started : profile->header.time);
    }
    /* Only a build id can lead further than to that file, and its date has been looked at. */
    struct mapping found = *mapping;
    found.path = *mapping->build_id ? mapping->path : likely_path;
    return file_cache_find(&symbolizer->files,
                           *mapping->build_id ? search : &(struct debug_search){0}, &found,
                           INT64_MAX);
}

static struct mapping_source find_source(struct symbolizer *symbolizer,
                                         const struct profile *profile,
                                         const struct mapping *mapping, const char *likely_path) {
    struct mapping_source source = {.sought = true};
    if (strnlen(mapping->path, PATH_MAX) == PATH_MAX ||
        strnlen(mapping->build_id, PATH_MAX) == PATH_MAX) {
        return source;
    }
    bool has_path =
        profile_fact(profile, FACT_CONVERTED_FROM) ? likely_path != NULL : *mapping->path != '\0';
    if (!mapping->has_lines && (has_path || *mapping->build_id) &&
        !(symbolizer->skips_runtimes && mapping->has_functions &&
          symbolizer_is_runtime(mapping->path))) {
        const struct cached_file *file = file_for(symbolizer, profile, mapping, likely_path);
        if (file->map && source_map_shift(file->map, mapping, &source.shift)) {
            source.map = file->map;
            source.origin = (struct debug_origin){symbolizer->search, mapping, file->file.path};
            source.has_dwarf = file->file.has_dwarf;
        }
    }
    return source;
}

static void symbolize(struct profile *profile, struct location *location,
                      struct mapping_source *source) {
    struct source_place place;
    source_map_look_up(source->map, &source->origin, location->address + source->shift, &place);
    source->has_dwarf &= !place.lacks_file;
    size_t count = place.line_count;
    if (count == 0) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        place.lines[i] = profile_own_line(profile, place.lines[i]);
    }
    /* The name that the profile has stays, so that it matches dumps that were not symbolized. */
    struct line *outermost = &place.lines[count - 1];
    bool had_name = false;
    if (location->line_count > 0) {
        const struct line *old =
            &profile->lines.items[location->first_line + location->line_count - 1];
        had_name = *old->function && !profile_is_offset(old->function);
        if (!*outermost->function || had_name) {
            outermost->function = old->function;
            outermost->system_name = old->system_name;
        }
    }
    location->first_line = (uint32_t)profile->lines.count;
    location->line_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        VECTOR_PUSH(profile->lines, place.lines[i]);
    }
    /* Without DWARF, we know no more of folding than whoever gave the name. */
    if (place.has_symbol && (*outermost->file || !had_name)) {
        folded_code_record(profile, location, place.folded_with);
    }
}

static bool has_line(const struct profile *profile, const struct location *location) {
    return location->line_count > 0 && *profile->lines.items[location->first_line].file;
}

/* `likely_paths` is indexed by mapping, or is NULL. */
static struct symbolizer_result look_up_all(struct symbolizer *symbolizer, struct profile *profile,
                                            const char **likely_paths,
                                            struct mapping_source *sources) {
    struct symbolizer_result result = {0};
    FOR_EACH (location, profile->locations) {
        if (location->mapping != PROFILE_NONE && !has_line(profile, location)) {
            struct mapping_source *source = &sources[location->mapping];
            if (!source->sought) {
                *source =
                    find_source(symbolizer, profile, &profile->mappings.items[location->mapping],
                                likely_paths ? likely_paths[location->mapping] : NULL);
            }
            if (source->map) {
                symbolize(profile, location, source);
                progress_show("Finding source lines for", profile->title,
                              (size_t)(location - profile->locations.items),
                              profile->locations.count);
            }
        }
        result.with_lines += has_line(profile, location);
        result.wanting_lines += location->mapping != PROFILE_NONE && !has_line(profile, location);
    }
    return result;
}

/* If a file turns out to have changed, all that was added is taken back and looked up again. */
static struct symbolizer_result look_up_surely(struct symbolizer *symbolizer,
                                               struct profile *profile, const char **likely_paths,
                                               struct mapping_source *sources) {
    size_t line_count = profile->lines.count;
    size_t comment_count = profile->comments.count;
    struct location *before = NEW(struct location, profile->locations.count);
    FOR_EACH (location, profile->locations) {
        before[location - profile->locations.items] = *location;
    }
    struct symbolizer_result result = look_up_all(symbolizer, profile, likely_paths, sources);
    while (!file_cache_confirm(&symbolizer->files)) {
        FOR_EACH (location, profile->locations) {
            *location = before[location - profile->locations.items];
        }
        profile->lines.count = line_count;
        profile->comments.count = comment_count;
        memset(sources, 0, profile->mappings.count * sizeof *sources);
        result = look_up_all(symbolizer, profile, likely_paths, sources);
    }
    free(before);
    return result;
}

static struct symbolizer_result add_lines(struct symbolizer *symbolizer, struct profile *profile,
                                          const char **likely_paths) {
    struct mapping_source *sources = NEW(struct mapping_source, profile->mappings.count);
    struct symbolizer_result result = look_up_surely(symbolizer, profile, likely_paths, sources);
    for (size_t i = 0; i < profile->mappings.count; i++) {
        struct mapping *mapping = &profile->mappings.items[i];
        mapping->has_functions |= sources[i].map != NULL;
        mapping->has_files |= sources[i].has_dwarf;
        mapping->has_lines |= sources[i].has_dwarf;
        mapping->has_inlines |= sources[i].has_dwarf;
        if (mapping->has_lines && !symbolizer_is_runtime(mapping->path)) {
            profile_remove_comment(profile, HINT_AT_LINES);
        }
    }
    free(sources);
    return result;
}

static struct symbolizer_result add_likely_lines(struct symbolizer *symbolizer,
                                                 struct profile *profile) {
    const char **paths = likely_file_find_all(symbolizer->search, profile);
    struct symbolizer_result result = add_lines(symbolizer, profile, paths);
    for (uint32_t i = 0; i < profile->mappings.count; i++) {
        if (paths[i]) {
            likely_file_add_exported_names(profile, i, paths[i]);
            profile_add_comment(profile, UNCHECKED_NAMES);
        }
        /* Or pprof would take names from a file that does not fit. */
        profile->mappings.items[i].has_functions = true;
    }
    free(paths);
    return result;
}

struct symbolizer_result symbolizer_run(struct symbolizer *symbolizer, struct profile *profile) {
    file_cache_begin_turn(&symbolizer->files);
    struct symbolizer_result result = profile_fact(profile, FACT_CONVERTED_FROM)
                                          ? add_likely_lines(symbolizer, profile)
                                          : add_lines(symbolizer, profile, NULL);
    file_cache_end_turn(&symbolizer->files);
    return result;
}

void symbolizer_run_under(struct symbolizer *symbolizer, struct profile *profile,
                          const char *root) {
    const struct debug_search *usual = symbolizer->search;
    struct debug_search search = *usual;
    search.sysroot = search.sysroot ? search.sysroot : root;
    symbolizer->search = &search;
    symbolizer_run(symbolizer, profile);
    symbolizer->search = usual;
}

void symbolizer_close(struct symbolizer *symbolizer) {
    file_cache_free(&symbolizer->files);
}
