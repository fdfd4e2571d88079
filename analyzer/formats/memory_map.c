#include "formats/memory_map.h"

#include "base/text.h"
#include "support/error.h"

#include <string.h>

#define DELETED " (deleted)"

bool memory_map_begins(const char *line) {
    return strcmp(line, "MAPPED_LIBRARIES:") == 0 || strcmp(line, "--- Memory map: ---") == 0;
}

static bool take_permissions(const char **text, bool *is_code) {
    *text += strspn(*text, " \t");
    size_t length = strspn(*text, "-rwxps");
    *is_code = memchr(*text, 'x', length) != NULL;
    *text += length;
    return length == strlen("r-xp");
}

static bool add_line(struct memory_map *map, char *line) {
    char *end = line + strlen(line);
    if (end - line > (ptrdiff_t)strlen(DELETED) && strcmp(end - strlen(DELETED), DELETED) == 0) {
        *(end - strlen(DELETED)) = '\0';
    }
    const char *next = line;
    struct mapping mapping = {.build_id = EMPTY_STRING};
    uint64_t unused;
    bool is_code;
    if (!(text_file_take_hex(&next, &mapping.start) && text_file_take(&next, "-") &&
          text_file_take_hex(&next, &mapping.limit) && take_permissions(&next, &is_code) &&
          text_file_take_hex(&next, &mapping.file_offset) && text_file_take_hex(&next, &unused) &&
          text_file_take(&next, ":") && text_file_take_hex(&next, &unused) &&
          text_file_take_decimal(&next, &unused) && mapping.start < mapping.limit)) {
        return false;
    }
    mapping.path = next + strspn(next, " \t");
    map->has_stack |= strcmp(mapping.path, "[stack]") == 0;
    if (is_code && *mapping.path) {
        VECTOR_PUSH(map->code, mapping);
    }
    return true;
}

static bool is_library(const char *path) {
    const char *name = text_base_name(path);
    const char *ending = strrchr(name, '.');
    return strstr(name, ".so.") || (ending && strcmp(ending, ".so") == 0);
}

/* The program is not always lowest: it may have been started through the loader. */
static void put_program_first(struct memory_map *map) {
    FOR_EACH (mapping, map->code) {
        if (mapping->path[0] == '/' && !is_library(mapping->path)) {
            struct mapping program = *mapping;
            *mapping = map->code.items[0];
            map->code.items[0] = program;
            return;
        }
    }
}

bool memory_map_read(struct memory_map *map, struct text_file *file) {
    size_t length = strlen(file->next);
    bool ends_a_line = length > 0 && strchr("\r\n", file->next[length - 1]);
    for (char *line; (line = text_file_next_line(file));) {
        line = text_file_trim(line);
        if (*line && !add_line(map, line)) {
            return FAIL("damaged or truncated: line %zu is not a line of a memory map: '%.60s'",
                        file->line_number, line);
        }
        if (map->code.count > PROFILE_MOST_ENTRIES) {
            return FAIL("has more mappings than the limit of %d", PROFILE_MOST_ENTRIES);
        }
    }
    put_program_first(map);
    for (size_t i = 0; i < map->code.count; i++) {
        VECTOR_PUSH(map->ranges, {map->code.items[i].start, map->code.items[i].limit, i});
    }
    ranges_sort(&map->ranges);
    return map->has_stack || ends_a_line ||
           FAIL("truncated: its memory map ends early. Was it copied whole?");
}

uint32_t memory_map_find(const struct memory_map *map, uint64_t address) {
    const struct range *range = ranges_find(&map->ranges, address);
    return range ? (uint32_t)range->value : PROFILE_NONE;
}

void memory_map_free(struct memory_map *map) {
    free(map->code.items);
    free(map->ranges.items);
}
