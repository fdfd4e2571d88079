#include "stacks/code_map.h"

#include "base/clock.h"
#include "base/frame.h"
#include "base/text.h"
#include "support/temp.h"

#include <errno.h>
#include <string.h>

#define DELETED " (deleted)"
/* Reading a map again may take one part in this many of the time. */
#define REST_FOR_EACH_READING 20
#define FRESH_FOR (20 * CLOCK_MILLISECOND)

/* Returns NULL if the ids have run out. */
static struct code_file *file_for(struct code_files *files, const char *path, uint64_t device,
                                  uint64_t inode) {
    const char *key = temp_format("%lx %lx %s", device, inode, path);
    if (files->all.count + 1 < FRAME_RECORD_MODULE &&
        keyed_add(&files->identities, key, strlen(key)) == files->all.count) {
        struct code_file *file = NEW(struct code_file, 1);
        file->path = memory_copy_text(path);
        file->inode = inode;
        file->descriptor = -1;
        file->module.id = (uint32_t)files->all.count + 1;
        VECTOR_PUSH(files->all, file);
    }
    uint32_t number = keyed_find(&files->identities, key, strlen(key));
    return number < files->all.count ? files->all.items[number] : NULL;
}

static const char *without_deleted(const char *path) {
    size_t length = strlen(path);
    bool is_deleted =
        length > strlen(DELETED) && strcmp(path + length - strlen(DELETED), DELETED) == 0;
    return is_deleted ? temp_copy_bytes(path, length - strlen(DELETED)) : path;
}

static size_t first_ending_after(const struct code_map *map, uint64_t address) {
    size_t low = 0;
    for (size_t high = map->regions.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (map->regions.items[middle].end <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void insert(struct code_map *map, struct code_region region) {
    size_t first = first_ending_after(map, region.start);
    size_t end = first;
    VECTOR_RESERVE(map->regions, 2);
    struct code_region *regions = map->regions.items;
    while (end < map->regions.count && regions[end].start < region.end) {
        end++;
    }
    struct code_region pieces[3];
    size_t count = 0;
    if (first < end && regions[first].start < region.start) {
        pieces[count] = regions[first];
        pieces[count++].end = region.start;
    }
    pieces[count++] = region;
    if (first < end && regions[end - 1].end > region.end) {
        pieces[count] = regions[end - 1];
        pieces[count].file_offset += region.end - pieces[count].start;
        pieces[count++].start = region.end;
    }
    memmove(regions + first + count, regions + end, (map->regions.count - end) * sizeof *regions);
    memcpy(regions + first, pieces, count * sizeof *regions);
    map->regions.count += count - (end - first);
}

static void add_pages(struct code_map *map, const struct map_entry *pages, uint64_t header) {
    bool is_vdso = strcmp(pages->path, CODE_VDSO) == 0;
    /* perf calls memory without a file "//anon". */
    bool is_file = pages->inode != 0 && *pages->path == '/' &&
                   !text_after_prefix(pages->path, "/dev/zero") &&
                   !text_after_prefix(pages->path, "/SYSV");
    struct code_region region = {pages->start, pages->end, is_vdso ? 0 : pages->file_offset,
                                 is_vdso ? pages->start : header};
    if (is_vdso || is_file) {
        region.file =
            file_for(map->files, without_deleted(pages->path), pages->device, pages->inode);
    }
    insert(map, region);
}

/* Most linkers lay a file out in memory as it is on disk. */
void code_map_add(struct code_map *map, const struct map_entry *pages) {
    add_pages(map, pages, pages->start - pages->file_offset);
}

static pid_t live_thread(const struct code_map *map) {
    return map->thread ? map->thread : map->pid;
}

int code_map_read(struct code_map *map) {
    uint64_t begun = clock_monotonic();
    struct map_file file;
    if (!map_file_open(&file, temp_format("/proc/%d/maps", live_thread(map)))) {
        return errno;
    }
    struct map_entry first_page = {0};
    size_t count = 0;
    for (; map_file_read_line(&file); count++) {
        const struct map_entry *pages = &file.entry;
        first_page = pages->file_offset == 0 && pages->inode != 0 ? *pages : first_page;
        map->regions.count = count == 0 ? 0 : map->regions.count;
        if (pages->is_executable) {
            add_pages(map, pages, first_page.inode == pages->inode ? first_page.start : 0);
        }
    }
    map_file_close(&file);
    map->last_reading = begun;
    map->next_reading = begun + (clock_monotonic() - begun) * REST_FOR_EACH_READING;
    return count > 0 ? 0 : ESRCH;
}

void code_map_refresh(struct code_map *map) {
    uint64_t now = map->may_be_stale ? clock_monotonic() : 0;
    if (now >= map->next_reading && now > map->last_reading + FRESH_FOR) {
        code_map_read(map);
    }
}

void code_map_copy(struct code_map *map, const struct code_map *parent) {
    __typeof__(map->regions) regions = {0};
    FOR_EACH (region, parent->regions) {
        VECTOR_PUSH(regions, *region);
    }
    code_map_clear(map);
    map->regions = regions;
}

void code_map_clear(struct code_map *map) {
    free(map->regions.items);
    *map = (struct code_map){map->files, map->pid, map->may_be_stale, map->thread};
}

static const struct code_region *region_at(const struct code_map *map, uint64_t address) {
    size_t index = first_ending_after(map, address);
    return index < map->regions.count && map->regions.items[index].start <= address
               ? &map->regions.items[index]
               : NULL;
}

static struct code_file *generated_code(struct code_map *map) {
    if (!map->generated && (map->generated = file_for(map->files, "", 0, map->files->all.count))) {
        code_file_make_generated(map->generated, map->pid, live_thread(map));
    }
    return map->generated;
}

struct code_file *code_map_find(struct code_map *map, uint64_t address, uint64_t *within) {
    const struct code_region *region = region_at(map, address);
    if (!region && map->may_be_stale && clock_monotonic() >= map->next_reading) {
        code_map_read(map);
        region = region_at(map, address);
    }
    if (!region) {
        return NULL;
    }
    struct code_file *file = region->file;
    if (file && file->kind == CODE_NOT_YET_READ) {
        code_file_read(file, live_thread(map), region->header);
    }
    if (!file || (file->kind == CODE_UNREADABLE && text_after_prefix(file->path, "/memfd:"))) {
        *within = frame_address(address);
        return generated_code(map);
    }
    *within = frame_address(code_file_address(file, address - region->start + region->file_offset));
    /* The first process to run the file gives it its place in a profile. */
    file->module.bias = file->module.bias ? file->module.bias : address - *within;
    return file;
}

void code_map_free_files(struct code_files *files) {
    FOR_EACH (file, files->all) {
        code_file_free(*file);
    }
    free(files->all.items);
    keyed_free(&files->identities);
}
