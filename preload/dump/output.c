#include "dump/output.h"

#include "base/text.h"
#include "dump/dump_files.h"
#include "runtime/settings.h"
#include "sample/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#define LOCK_ATTEMPTS 200

/* Relaxed throughout: they only hand out numbers. */
static _Atomic uint32_t last_number;
static _Atomic uint32_t last_draft;
static _Atomic uint32_t written;
static _Atomic uint32_t kept_numbers[SETTINGS_MOST_KEPT];

static struct stat first_root;

void output_start(void) {
    system_stat("/", &first_root, true);
}

void output_begin_process(void) {
    atomic_store_explicit(&last_number, 0, memory_order_relaxed);
    atomic_store_explicit(&written, 0, memory_order_relaxed);
}

static int directory_length(const char *path) {
    return (int)(text_base_name(path) - path);
}

/* After a chroot the path means somewhere else, where we have no business making directories. */
static bool root_has_changed(void) {
    struct stat root;
    return system_stat("/", &root, true) == 0 &&
           (root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino);
}

static int create_draft(char *draft, const char *path) {
    for (bool made_directories = false;;) {
        if (!text_format(draft, PATH_MAX, "%.*s.heapprof.%u.%u.tmp", directory_length(path), path,
                         process_state.identity.pid,
                         atomic_fetch_add_explicit(&last_draft, 1, memory_order_relaxed))) {
            return -ENAMETOOLONG;
        }
        int result = system_open(draft, O_WRONLY | O_CREAT | O_EXCL);
        if (result == -ENOENT && !made_directories && !root_has_changed()) {
            made_directories = true;
            if ((result = system_make_directories_above(draft)) < 0) {
                return result;
            }
        } else if (result != -EEXIST) {
            return result;
        }
    }
}

/* Writes the profile beside `path`, under a hidden name. */
static int write_draft(char *draft, const char *path, ProtobufCBinaryData profile) {
    int descriptor = create_draft(draft, path);
    if (descriptor < 0) {
        return descriptor;
    }
    int error = system_write(descriptor, profile.data, profile.len);
    /* NFS reports a full disk only now. */
    int late_error = system_close(descriptor);
    if (error < 0 || late_error < 0) {
        system_remove(draft);
    }
    return error < 0 ? error : late_error;
}

static int replace(const char *path, ProtobufCBinaryData profile) {
    struct stat status;
    if (system_stat(path, &status, true) == 0 && !S_ISREG(status.st_mode)) {
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    }
    char draft[PATH_MAX];
    int error = write_draft(draft, path, profile);
    if (error == 0 && (error = system_rename(draft, path)) < 0) {
        system_remove(draft);
    }
    return error;
}

static void format_numbered_path(char *path, uint32_t number) {
    dump_path_numbered(path, settings.out, process_state.identity.pid, number);
}

static void keep_and_drop_oldest(uint32_t number) {
    uint32_t count = atomic_fetch_add_explicit(&written, 1, memory_order_relaxed);
    uint32_t oldest = atomic_exchange_explicit(&kept_numbers[count % settings.keep], number,
                                               memory_order_relaxed);
    if (count >= settings.keep) {
        char path[PATH_MAX];
        format_numbered_path(path, oldest);
        system_remove(path);
    }
}

static int write_numbered(char *path, ProtobufCBinaryData profile) {
    char draft[PATH_MAX];
    int error = write_draft(draft, settings.out, profile);
    if (error < 0) {
        text_format(path, PATH_MAX, "%s", settings.out);
        return error;
    }
    /* A number is taken if an earlier program had our pid. */
    uint32_t number;
    do {
        number = atomic_fetch_add_explicit(&last_number, 1, memory_order_relaxed) + 1;
        format_numbered_path(path, number);
    } while ((error = system_rename_to_new(draft, path)) == -EEXIST);
    if (error < 0) {
        system_remove(draft);
    } else if (settings.keep != SETTINGS_KEEP_ALL) {
        keep_and_drop_oldest(number);
    }
    return error;
}

/* So that two processes that end together do not both think they have won. It is only worth a
 * short wait: the holder may be stopped. Returns a descriptor, or a negative errno. */
static int lock_directory(void) {
    char directory[PATH_MAX];
    text_format(directory, sizeof directory, "%.*s.", directory_length(settings.out), settings.out);
    int descriptor = system_open(directory, O_RDONLY | O_DIRECTORY);
    for (int attempt = 0; descriptor >= 0 && attempt < LOCK_ATTEMPTS &&
                          system_flock(descriptor, LOCK_EX | LOCK_NB) == -EWOULDBLOCK;
         attempt++) {
        system_sleep(CLOCK_MILLISECOND);
    }
    return descriptor;
}

static void unlock_directory(int descriptor) {
    if (descriptor >= 0) {
        /* Closing would not do, if another thread has forked meanwhile. */
        system_flock(descriptor, LOCK_UN);
        system_close(descriptor);
    }
}

static int report(const char *path, int error) {
    if (error < 0) {
        log_line(LOG_ERROR, "cannot write " LOG_PATH ": %s%s. HEAPPROF_OUT sets where profiles go.",
                 path, error == -EINVAL ? "Not a regular file" : system_error_text(error),
                 root_has_changed() ? " (the process has changed its root)" : "");
    } else {
        log_line(LOG_INFO, "wrote " LOG_PATH, path);
    }
    return error;
}

int output_write_usual(ProtobufCBinaryData profile, const struct claim *claim) {
    char numbered[PATH_MAX];
    int error = settings.keep > 0 ? write_numbered(numbered, profile) : 0;
    if (error < 0) {
        return report(numbered, error);
    }
    int lock = lock_directory();
    bool wins = claim_wins(claim, settings.out);
    error = wins ? replace(settings.out, profile) : 0;
    unlock_directory(lock);
    if (settings.keep > 0 && wins && error == 0) {
        log_line(LOG_INFO, "wrote " LOG_PATH " and %s", numbered, text_base_name(settings.out));
        return 0;
    }
    if (settings.keep > 0) {
        report(numbered, 0);
    }
    return wins ? report(settings.out, error) : 0;
}

int output_write_to(ProtobufCBinaryData profile, const char *path) {
    return report(path, *path ? replace(path, profile) : -ENOENT);
}
