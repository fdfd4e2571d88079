#include "render/source.h"

#include "base/clock.h"
#include "formats/text_file.h"
#include "support/temp.h"

#include <string.h>
#include <sys/stat.h>

#define TAB "    "

static bool read_lines(const char *path, struct source_file *source) {
    struct stat status;
    byte_vector bytes = {0};
    struct text_file file;
    bool found = stat(path, &status) == 0 && S_ISREG(status.st_mode) && file_read(path, &bytes) &&
                 text_file_open(&file, &bytes);
    if (found) {
        source->path = temp_copy(path);
        source->modified = status.st_mtim.tv_sec * (int64_t)CLOCK_SECOND + status.st_mtim.tv_nsec;
    }
    for (char *line; found && (line = text_file_next_line(&file));) {
        VECTOR_PUSH(source->lines, temp_copy(line));
    }
    free(bytes.items);
    return found;
}

/* Under a given directory, any tail of the path will do, the longest first. */
static bool search(const struct sources *sources, const char *path, struct source_file *source) {
    FOR_EACH (directory, sources->directories) {
        for (const char *tail = path; tail; tail = strchr(tail + 1, '/')) {
            if (read_lines(temp_format("%s/%s", *directory, tail + (*tail == '/')), source)) {
                return true;
            }
        }
    }
    return (sources->sysroot && read_lines(temp_format("%s/%s", sources->sysroot, path), source)) ||
           read_lines(path, source);
}

struct source_file source_find(struct sources *sources, const char *path) {
    uint32_t number = keyed_add(&sources->numbers, path, strlen(path));
    if (number == sources->files.count) {
        struct source_file source = {0};
        if (*path) {
            search(sources, path, &source);
        }
        VECTOR_PUSH(sources->files, source);
    }
    return sources->files.items[number];
}

const char *source_line(const struct source_file *file, int64_t number) {
    if (number < 1 || (uint64_t)number > file->lines.count) {
        return NULL;
    }
    const char *text = file->lines.items[number - 1];
    char *spaced = NEW(char, strlen(text) * strlen(TAB) + 1);
    for (char *end = spaced; *text; text++) {
        end = *text == '\t' ? stpcpy(end, TAB) : mempcpy(end, text, 1);
    }
    const char *line = temp_printable(spaced);
    free(spaced);
    return line;
}

void source_free_all(struct sources *sources) {
    FOR_EACH (file, sources->files) {
        free(file->lines.items);
    }
    free(sources->files.items);
    keyed_free(&sources->numbers);
}
