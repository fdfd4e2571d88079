#include "target/map_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

bool map_file_open(struct map_file *file, const char *path) {
    *file = (struct map_file){fopen(path, "re")};
    return file->stream != NULL;
}

/* An entry has the range, the rights, the offset, the device, the inode and the path. */
static bool parse_entry(char *next, struct map_entry *entry) {
    entry->start = strtoull(next, &next, 16);
    if (*next != '-') {
        return false;
    }
    entry->end = strtoull(next + 1, &next, 16);
    entry->is_readable = next[1] == 'r';
    entry->is_writable = next[2] == 'w';
    entry->is_executable = next[3] == 'x';
    entry->is_shared = next[4] == 's';
    entry->file_offset = strtoull(next + 5, &next, 16);
    unsigned major = (unsigned)strtoul(next, &next, 16);
    entry->device = makedev(major, (unsigned)strtoul(next + 1, &next, 16));
    entry->inode = strtoull(next, &next, 10);
    entry->path = next + strspn(next, " ");
    return true;
}

bool map_file_read_line(struct map_file *file) {
    if (getline(&file->line, &file->capacity, file->stream) <= 0) {
        return false;
    }
    file->line[strcspn(file->line, "\n")] = '\0';
    file->is_entry = parse_entry(file->line, &file->entry);
    return true;
}

void map_file_close(struct map_file *file) {
    free(file->line);
    fclose(file->stream);
}
