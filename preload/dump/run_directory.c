/* An exec wipes our memory, we may not mark the environment or keep a descriptor, and Yama keeps a
 * process from reading its parent's memory. But it may read its parent's memory map. So a process
 * shows the path there, in the names of empty files that it maps and removes at once. memfd_create
 * would make such files too, but some seccomp filters kill a process for that call. */
#include "dump/run_directory.h"

#include "base/system.h"
#include "base/text.h"
#include "dump/lineage.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

/* A file's name goes on with the offset of a piece of the path, a dot, and that piece in hex. The
 * last piece includes the path's final zero. */
#define MARK "/dev/shm/heapprof-directory."
#define PIECE_SIZE 100
#define HEX_DIGITS "0123456789abcdef"

/* These are static, since the first malloc may come on any stack. */
static char directory[PATH_MAX];
static char line[512];

static int hex_value(char digit) {
    const char *found = digit ? strchr(HEX_DIGITS, digit) : NULL;
    return found ? (int)(found - HEX_DIGITS) : -1;
}

struct reading {
    size_t length; /* of the line so far */
    size_t bytes;  /* of the path that have been seen */
    size_t size;   /* of the whole path with its zero, or 0 until the last piece is seen */
};

static void read_piece(struct reading *reading) {
    const char *name = strchr(line, '/');
    const char *next = name ? text_after_prefix(name, MARK) : NULL;
    uint64_t offset;
    if (!next || !text_read_decimal(&next, &offset) || *next++ != '.') {
        return;
    }
    for (; offset < sizeof directory && hex_value(next[0]) >= 0 && hex_value(next[1]) >= 0;
         next += 2) {
        char byte = directory[offset++] = (char)(hex_value(next[0]) * 16 + hex_value(next[1]));
        reading->bytes++;
        reading->size = byte == '\0' ? offset : reading->size;
    }
}

static bool is_whole(const struct reading *reading) {
    return reading->size > 0 && reading->bytes == reading->size;
}

static bool read_from(uint32_t ancestor) {
    static char buffer[4096];
    text_format(line, sizeof line, "/proc/%u/maps", ancestor);
    int descriptor = system_open(line, O_RDONLY);
    if (descriptor < 0) {
        return false;
    }
    struct reading reading = {0};
    ssize_t size = sizeof buffer;
    for (uint64_t offset = 0; !is_whole(&reading) && size == sizeof buffer;
         offset += sizeof buffer) {
        size = system_read_at(descriptor, buffer, sizeof buffer, offset);
        for (ssize_t i = 0; i < size && !is_whole(&reading); i++) {
            if (buffer[i] == '\n') {
                line[reading.length] = '\0';
                reading.length = 0;
                read_piece(&reading);
            } else if (reading.length < sizeof line - 1) {
                line[reading.length++] = buffer[i];
            }
        }
    }
    system_close(descriptor);
    return is_whole(&reading);
}

void run_directory_start(void) {
    system_absolute_path("./", directory, sizeof directory);
}

void run_directory_inherit(void) {
    const uint32_t *ancestor = lineage_ancestor_pids();
    if (*ancestor == 0) {
        return;
    }
    /* An ancestor that is static has the library in its environment, and shows nothing. */
    while (*ancestor != 0 && !read_from(*ancestor)) {
        ancestor++;
    }
    /* After a chroot, the path may lead nowhere. */
    struct stat status;
    if (*ancestor == 0 || system_stat(directory, &status, true) < 0) {
        run_directory_start();
    }
}

const char *run_directory_path(void) {
    return directory;
}

static bool show_piece(size_t offset, size_t size) {
    text_format(line, sizeof line, MARK "%zu.", offset);
    char *end = line + strlen(line);
    for (size_t i = offset; i < offset + size; i++) {
        *end++ = HEX_DIGITS[(unsigned char)directory[i] / 16];
        *end++ = HEX_DIGITS[(unsigned char)directory[i] % 16];
    }
    *end = '\0';
    /* If another process has just made a file of this name, that one does as well. */
    int descriptor = system_open(line, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) {
        return false;
    }
    system_remove(line);
    int error = system_show_file(descriptor);
    system_close(descriptor);
    return error == 0;
}

void run_directory_show(void) {
    size_t size = strlen(directory) + 1;
    bool shown = directory[0] == '/';
    for (size_t offset = 0; shown && offset < size; offset += PIECE_SIZE) {
        shown = show_piece(offset, size - offset < PIECE_SIZE ? size - offset : PIECE_SIZE);
    }
}
