#include "dump/output.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "dump/dump_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#define LOCK_ATTEMPTS 200

static _Atomic uint32_t kept_numbers[OUTPUT_MOST_KEPT];
static struct dump_series series;
static struct stat first_root;

void output_start(const char *latest, uint32_t keep) {
    series.latest = latest;
    series.keep = keep;
    series.kept = kept_numbers;
    system_stat("/", &first_root, true);
}

void output_begin_process(uint32_t pid) {
    series.pid = pid;
    atomic_store_explicit(&series.last_number, 0, memory_order_relaxed);
    atomic_store_explicit(&series.written, 0, memory_order_relaxed);
}

const char *output_latest_path(void) {
    return series.latest;
}

/* After a chroot the path means somewhere else, where we have no business making directories. */
static bool root_has_changed(void) {
    struct stat root;
    return system_stat("/", &root, true) == 0 &&
           (root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino);
}

static struct dump_contents contents_of(ProtobufCBinaryData file) {
    return (struct dump_contents){file.data, file.len, .may_make_directories = !root_has_changed()};
}

/* The lock keeps two processes that end together from both thinking that they have won. It is only
 * worth a short wait, since the holder may be stopped. Returns a descriptor, or a negative errno.
 */
static int lock_directory(void) {
    char directory[PATH_MAX];
    text_format(directory, sizeof directory, "%.*s.", text_directory_length(series.latest),
                series.latest);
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
        /* Closing alone would not release the lock if another thread has forked meanwhile. */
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
    struct dump_contents contents = contents_of(profile);
    int error = series.keep > 0 ? dump_files_add(&series, contents, numbered) : 0;
    if (error < 0) {
        return report(numbered, error);
    }
    int lock = lock_directory();
    struct claim holder;
    bool wins = !claim_read(&holder, series.latest) || claim_beats(claim, &holder);
    error = wins ? dump_files_replace(series.latest, contents) : 0;
    unlock_directory(lock);
    if (series.keep > 0 && wins && error == 0) {
        log_line(LOG_INFO, "wrote " LOG_PATH " and %s", numbered, text_base_name(series.latest));
        return 0;
    }
    if (series.keep > 0) {
        report(numbered, 0);
    }
    return wins ? report(series.latest, error) : 0;
}

int output_write_to(ProtobufCBinaryData profile, const char *path) {
    return report(path, *path ? dump_files_replace(path, contents_of(profile)) : -ENOENT);
}
