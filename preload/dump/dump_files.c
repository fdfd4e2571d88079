#include "dump/dump_files.h"

#include "base/system.h"
#include "base/text.h"

#include <string.h>

#define EXTENSION ".pb.gz"
/* A dump's number and its temporary name are added to the path. */
#define ROOM_FOR_SUFFIXES 64

bool dump_path_resolve(char *latest, const char *text) {
    system_absolute_path(text, latest, PATH_MAX);
    size_t length = strlen(latest);
    struct stat status;
    bool exists = system_stat(latest, &status, true) == 0;
    bool has_slash = length > 0 && latest[length - 1] == '/';
    if (has_slash || (exists && S_ISDIR(status.st_mode))) {
        text_format(latest + length, PATH_MAX - length, "%s" DUMP_PATH_DEFAULT,
                    has_slash ? "" : "/");
    } else if (exists && !S_ISREG(status.st_mode)) {
        return false;
    }
    return strlen(latest) + ROOM_FOR_SUFFIXES < PATH_MAX &&
           strlen(text_base_name(latest)) + ROOM_FOR_SUFFIXES < NAME_MAX;
}

void dump_path_numbered(char *path, const char *latest, uint32_t pid, uint32_t number) {
    const char *name = text_base_name(latest);
    size_t length = strlen(name);
    const char *dot = strrchr(name, '.');
    if (length > strlen(EXTENSION) && strcmp(name + length - strlen(EXTENSION), EXTENSION) == 0) {
        length -= strlen(EXTENSION);
    } else if (dot && dot != name) {
        length = (size_t)(dot - name);
    }
    text_format(path, PATH_MAX, "%.*s.%u.%04u" EXTENSION, (int)(name + length - latest), latest,
                pid, number);
}
