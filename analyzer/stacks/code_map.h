/* Which code another process has at which addresses. */
#ifndef HEAPPROF_STACKS_CODE_MAP_H
#define HEAPPROF_STACKS_CODE_MAP_H

#include "stacks/code_file.h"
#include "target/map_file.h"

/* The files of any number of processes, each of which is read once. A file's module id is one more
 * than its index. A zeroed struct has none. */
struct code_files {
    VECTOR(struct code_file *) all;
    struct keyed identities;
};

struct code_region {
    uint64_t start, end, file_offset;
    uint64_t header;        /* where the file's first page lies, or 0 if that is not known */
    struct code_file *file; /* NULL for generated code */
};

/* Set the first two fields, and leave the rest zeroed. */
struct code_map {
    struct code_files *files;
    pid_t pid;
    /* If nobody reports the process's changes, its map is read again now and then, and for an
     * unknown address. */
    bool may_be_stale;
    pid_t thread; /* one that is alive, or 0: /proc shows no memory for a first thread that has
                     ended */
    uint64_t last_reading, next_reading;
    VECTOR(struct code_region) regions; /* in order, and apart */
    struct code_file *generated;
};

/* Replaces the map with what /proc says. Returns 0, or an errno and leaves the map as it was. */
int code_map_read(struct code_map *map);
/* Does that if the map may be stale and is not fresh, since a library may have taken the place of
 * another. */
void code_map_refresh(struct code_map *map);
/* Adds pages that can be run. The entry's rights are not looked at. */
void code_map_add(struct code_map *map, const struct map_entry *pages);
void code_map_copy(struct code_map *map, const struct code_map *parent);
/* Forgets all code, as an exec does. An empty map needs no freeing. */
void code_map_clear(struct code_map *map);

/* Returns the file that has code at the address, and that code's address within it, or NULL. */
struct code_file *code_map_find(struct code_map *map, uint64_t address, uint64_t *within);

void code_map_free_files(struct code_files *files);

#endif
