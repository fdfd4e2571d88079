/* The copy of /proc/PID/maps that ends a heap dump in text. */
#ifndef HEAPPROF_FORMATS_MEMORY_MAP_H
#define HEAPPROF_FORMATS_MEMORY_MAP_H

#include "formats/text_file.h"
#include "model/profile.h"
#include "symbols/ranges.h"

/* A zeroed struct maps nothing. */
struct memory_map {
    VECTOR(struct mapping) code; /* the program's first; paths point into the text */
    range_vector ranges;         /* the values are indexes into `code` */
    /* The kernel lists the stack after all files, so a map that has it was not cut short. */
    bool has_stack;
};

/* Returns whether the line is the heading that comes before the map. */
bool memory_map_begins(const char *line);
/* Reads the rest of the file. */
bool memory_map_read(struct memory_map *map, struct text_file *file);
/* Returns the index of the mapping that holds the address, or PROFILE_NONE. */
uint32_t memory_map_find(const struct memory_map *map, uint64_t address);
void memory_map_free(struct memory_map *map);

#endif
