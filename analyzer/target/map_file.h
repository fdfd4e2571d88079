/* Reading /proc/PID/maps, and smaps, which adds lines of figures after each entry. */
#ifndef HEAPPROF_TARGET_MAP_FILE_H
#define HEAPPROF_TARGET_MAP_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct map_entry {
    uint64_t start, end, file_offset;
    uint64_t device, inode;
    const char *path; /* or a name such as [heap], or empty */
    bool is_readable, is_writable, is_executable, is_shared;
};

/* The line, and the entry's path within it, last until the next line is read. */
struct map_file {
    FILE *stream;
    char *line;
    size_t capacity;
    bool is_entry; /* as every line of maps is */
    struct map_entry entry;
};

/* Returns false, with errno set, on failure. The file then needs no closing. */
bool map_file_open(struct map_file *file, const char *path);
/* Returns false at the end. */
bool map_file_read_line(struct map_file *file);
void map_file_close(struct map_file *file);

#endif
