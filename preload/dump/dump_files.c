#include "dump/dump_files.h"

#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define EXTENSION ".pb.gz"
/* A dump's number and its temporary name are added to the path. */
#define ROOM_FOR_SUFFIXES 64

bool dump_files_resolve(char *latest, const char *text) {
    system_absolute_path(text, latest, PATH_MAX);
    size_t length = strlen(latest);
    struct stat status;
    bool exists = system_stat(latest, &status, true) == 0;
    bool has_slash = length > 0 && latest[length - 1] == '/';
    if (has_slash || (exists && S_ISDIR(status.st_mode))) {
        text_format(latest + length, PATH_MAX - length, "%s" DUMP_FILES_DEFAULT,
                    has_slash ? "" : "/");
    } else if (exists && !S_ISREG(status.st_mode)) {
        return false;
    }
    return strlen(latest) + ROOM_FOR_SUFFIXES < PATH_MAX &&
           strlen(text_base_name(latest)) + ROOM_FOR_SUFFIXES < NAME_MAX;
}

static void format_numbered(char *path, const struct dump_series *series, uint32_t number) {
    const char *latest = series->latest;
    const char *name = text_base_name(latest);
    size_t length = strlen(name);
    const char *dot = strrchr(name, '.');
    if (length > strlen(EXTENSION) && strcmp(name + length - strlen(EXTENSION), EXTENSION) == 0) {
        length -= strlen(EXTENSION);
    } else if (dot && dot != name) {
        length = (size_t)(dot - name);
    }
    text_format(path, PATH_MAX, "%.*s.%u.%04u" EXTENSION, (int)(name + length - latest), latest,
                series->pid, number);
}

static int create_draft(char *draft, const char *path, bool may_make_directories) {
    /* Access is relaxed, since this counter only hands out numbers. */
    static _Atomic uint32_t last_draft;
    for (;;) {
        if (!text_format(draft, PATH_MAX, "%.*s.heapprof.%d.%u.tmp", text_directory_length(path),
                         path, system_process_id(),
                         atomic_fetch_add_explicit(&last_draft, 1, memory_order_relaxed))) {
            return -ENAMETOOLONG;
        }
        int result = system_open(draft, O_WRONLY | O_CREAT | O_EXCL);
        if (result == -ENOENT && may_make_directories) {
            may_make_directories = false;
            if ((result = system_make_directories_above(draft)) < 0) {
                return result;
            }
        } else if (result != -EEXIST) {
            return result;
        }
    }
}

/* Writes the contents beside `path`, under a hidden name. */
static int write_draft(char *draft, const char *path, struct dump_contents contents) {
    int descriptor = create_draft(draft, path, contents.may_make_directories);
    if (descriptor < 0) {
        return descriptor;
    }
    int error = system_write(descriptor, contents.bytes, contents.size);
    /* NFS reports a full disk only now. */
    int late_error = system_close(descriptor);
    if (error < 0 || late_error < 0) {
        system_remove(draft);
    }
    return error < 0 ? error : late_error;
}

static int write_whole(const char *path, struct dump_contents contents,
                       int (*give_name)(const char *from, const char *to)) {
    char draft[PATH_MAX];
    int error = write_draft(draft, path, contents);
    if (error == 0 && (error = give_name(draft, path)) < 0) {
        system_remove(draft);
    }
    return error;
}

int dump_files_create(const char *path, struct dump_contents contents) {
    return write_whole(path, contents, system_rename_to_new);
}

int dump_files_replace(const char *path, struct dump_contents contents) {
    struct stat status;
    if (system_stat(path, &status, true) == 0 && !S_ISREG(status.st_mode)) {
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    }
    return write_whole(path, contents, system_rename);
}

static void keep_and_remove_oldest(struct dump_series *series, uint32_t number) {
    uint32_t count = atomic_fetch_add_explicit(&series->written, 1, memory_order_relaxed);
    if (series->keep == DUMP_FILES_KEEP_ALL) {
        return;
    }
    uint32_t oldest =
        atomic_exchange_explicit(&series->kept[count % series->keep], number, memory_order_relaxed);
    if (count >= series->keep) {
        char path[PATH_MAX];
        format_numbered(path, series, oldest);
        system_remove(path);
    }
}

int dump_files_add(struct dump_series *series, struct dump_contents contents, char *path) {
    char draft[PATH_MAX];
    int error = write_draft(draft, series->latest, contents);
    if (error < 0) {
        text_format(path, PATH_MAX, "%s", series->latest);
        return error;
    }
    /* A number is already taken if an earlier program had the same pid. */
    uint32_t number;
    do {
        number = atomic_fetch_add_explicit(&series->last_number, 1, memory_order_relaxed) + 1;
        format_numbered(path, series, number);
    } while ((error = system_rename_to_new(draft, path)) == -EEXIST);
    if (error < 0) {
        system_remove(draft);
    } else {
        keep_and_remove_oldest(series, number);
    }
    return error;
}
