#include "dump/output.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "dump/dump_files.h"
#include "dump/run_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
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

/* A program that removes its working directory, or a script that cleans up after it, wants it to
 * stay away. */
static bool is_in_removed_directory(const char *path) {
    const char *directory = run_directory_path();
    struct stat status;
    return strncmp(path, directory, strlen(directory)) == 0 &&
           system_stat(directory, &status, true) == -ENOENT;
}

bool output_may_make_directories(const char *path) {
    return !root_has_changed() && !is_in_removed_directory(path);
}

static struct dump_contents contents_of(ProtobufCBinaryData file, const char *path) {
    return (struct dump_contents){file.data, file.len, output_may_make_directories(path)};
}

/* Returns false if another process has the lock, or has replaced the file since it was opened. A
 * file that cannot be locked at all is not worth waiting for. */
static bool try_lock(int descriptor) {
    struct stat locked;
    struct stat named;
    return descriptor < 0 ||
           (system_flock(descriptor, LOCK_EX | LOCK_NB) != -EWOULDBLOCK &&
            system_stat_descriptor(descriptor, &locked) == 0 &&
            system_stat(series.latest, &named, true) == 0 && locked.st_ino == named.st_ino);
}

static void unlock(int descriptor) {
    if (descriptor >= 0) {
        /* Closing alone would not release the lock if another thread has forked meanwhile. */
        system_flock(descriptor, LOCK_UN);
        system_close(descriptor);
    }
}

/* Writes the dump under the short name if its claim wins. Two processes that end together must not
 * both think that they have won, so the winner locks the file that it replaces. That is only worth
 * a short wait, since the holder may be stopped, and whoever gives up leaves a file with no lock.
 */
static int write_latest(struct dump_contents contents, const struct claim *claim, bool *wins) {
    struct stat status;
    int error = system_stat(series.latest, &status, false) == -ENOENT
                    ? dump_files_create(series.latest, contents)
                    : -EEXIST;
    *wins = true;
    for (int attempt = 1; error == -EEXIST && attempt <= LOCK_ATTEMPTS; attempt++) {
        if (attempt > 1) {
            system_sleep(CLOCK_MILLISECOND);
        }
        int descriptor = system_open(series.latest, O_RDONLY | O_NONBLOCK);
        bool may_replace = try_lock(descriptor) || attempt == LOCK_ATTEMPTS;
        struct claim holder;
        *wins = !claim_read(&holder, series.latest) || claim_beats(claim, &holder);
        if (may_replace || !*wins) {
            error = *wins ? dump_files_replace(series.latest, contents) : 0;
        }
        unlock(descriptor);
    }
    return error;
}

static int report(const char *path, int error) {
    if (error < 0) {
        log_line(LOG_ERROR, "cannot write " LOG_PATH ": %s%s. HEAPPROF_OUT sets where profiles go.",
                 path, error == -EINVAL ? "Not a regular file" : system_error_text(error),
                 root_has_changed()              ? " (the process has changed its root)"
                 : is_in_removed_directory(path) ? " (the directory has been removed)"
                                                 : "");
    } else {
        log_line(LOG_INFO, "wrote " LOG_PATH, path);
    }
    return error;
}

int output_write_usual(ProtobufCBinaryData profile, const struct claim *claim) {
    char numbered[PATH_MAX];
    struct dump_contents contents = contents_of(profile, series.latest);
    int error = series.keep > 0 ? dump_files_add(&series, contents, numbered) : 0;
    if (error < 0) {
        return report(numbered, error);
    }
    bool wins;
    error = write_latest(contents, claim, &wins);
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
    return report(path, *path ? dump_files_replace(path, contents_of(profile, path)) : -ENOENT);
}
