#include "symbols/symbolizer.h"

#include "base/text.h"
#include "support/progress.h"
#include "symbols/source_map.h"

#include <string.h>

struct symbolized_file {
    char *key; /* not a name, so that it outlasts names_forget */
    struct debug_file file;
    struct source_map *map;
};

/* A mapping's file, looked for when its first location needs it. */
struct target {
    bool sought;
    struct source_map *map;
    uint64_t shift;
    bool has_dwarf;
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

static const struct symbolized_file *file_for(struct symbolizer *symbolizer,
                                              const struct profile *profile,
                                              const struct mapping *mapping) {
    const char *key = names_format("%s %s", mapping->build_id, mapping->path);
    FOR_EACH (known, symbolizer->files) {
        if (strcmp(known->key, key) == 0) {
            return known;
        }
    }
    int64_t started = profile_number_fact(profile, "started_ns");
    struct debug_file file =
        debug_file_find(symbolizer->search, mapping, started >= 0 ? started : profile->time);
    progress_show("Reading debug information for", mapping->path, 0, 0);
    VECTOR_PUSH(symbolizer->files,
                {memory_copy_text(key), file, file.elf ? source_map_open(file.elf) : NULL});
    return &symbolizer->files.items[symbolizer->files.count - 1];
}

static struct target find_target(struct symbolizer *symbolizer, const struct profile *profile,
                                 const struct mapping *mapping) {
    struct target target = {.sought = true};
    if (!mapping->has_lines && (*mapping->path || *mapping->build_id) &&
        !(symbolizer->skips_runtimes && mapping->has_functions &&
          symbolizer_is_runtime(mapping->path))) {
        const struct symbolized_file *file = file_for(symbolizer, profile, mapping);
        if (file->map && source_map_shift(file->map, mapping, &target.shift)) {
            target.map = file->map;
            target.has_dwarf = file->file.has_dwarf;
        }
    }
    return target;
}

static void symbolize(struct profile *profile, struct location *location,
                      const struct target *target) {
    struct line lines[SOURCE_MAP_MOST_LINES];
    size_t count = source_map_look_up(target->map, location->address + target->shift, lines);
    if (count == 0) {
        return;
    }
    /* The name that the profile has stays, so that it matches dumps that were not symbolized. */
    struct line *outermost = &lines[count - 1];
    if (location->line_count > 0) {
        const struct line *old =
            &profile->lines.items[location->first_line + location->line_count - 1];
        if (!*outermost->function || (*old->function && !profile_is_offset(old->function))) {
            outermost->function = old->function;
            outermost->system_name = old->system_name;
        }
    }
    location->first_line = (uint32_t)profile->lines.count;
    location->line_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        VECTOR_PUSH(profile->lines, lines[i]);
    }
}

static bool has_line(const struct profile *profile, const struct location *location) {
    return location->line_count > 0 && *profile->lines.items[location->first_line].file;
}

struct symbolizer_result symbolizer_run(struct symbolizer *symbolizer, struct profile *profile) {
    struct symbolizer_result result = {0};
    struct target *targets = NEW(struct target, profile->mappings.count);
    FOR_EACH (location, profile->locations) {
        if (location->mapping != PROFILE_NONE && !has_line(profile, location)) {
            struct target *target = &targets[location->mapping];
            if (!target->sought) {
                *target =
                    find_target(symbolizer, profile, &profile->mappings.items[location->mapping]);
            }
            if (target->map) {
                symbolize(profile, location, target);
                progress_show("Finding source lines for", profile->title,
                              (size_t)(location - profile->locations.items),
                              profile->locations.count);
            }
        }
        result.with_lines += has_line(profile, location);
        result.wanting_lines += location->mapping != PROFILE_NONE && !has_line(profile, location);
    }
    for (size_t i = 0; i < profile->mappings.count; i++) {
        struct mapping *mapping = &profile->mappings.items[i];
        mapping->has_functions |= targets[i].map != NULL;
        mapping->has_files |= targets[i].has_dwarf;
        mapping->has_lines |= targets[i].has_dwarf;
        mapping->has_inlines |= targets[i].has_dwarf;
    }
    free(targets);
    return result;
}

void symbolizer_close(struct symbolizer *symbolizer) {
    FOR_EACH (known, symbolizer->files) {
        if (known->map) {
            source_map_close(known->map);
        }
        debug_file_close(&known->file);
        free(known->key);
    }
    free(symbolizer->files.items);
}
