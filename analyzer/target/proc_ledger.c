#include "target/proc_ledger.h"

#include "base/system.h"
#include "base/text.h"
#include "ledger/attach_format.h"
#include "ledger/beacon.h"
#include "ledger/handover_format.h"
#include "support/error.h"
#include "support/temp.h"
#include "target/bypass.h"
#include "target/map_file.h"
#include "target/refusal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_DATA_SEGMENT ((uint64_t)1 << 20)

/* What a process's memory map shows of the library and its ledger. */
struct library_mappings {
    pid_t pid;
    const char *directory; /* in /proc */
    const char *state_file;
    pid_t supervisor; /* that it shares its ledger with, or 0 */
    uint64_t shared_inode;
    uint64_t data_start, data_end; /* the library's */
    bool was_attached;
};

static bool fail_with_errno(pid_t pid, int error) {
    enum refusal refusal = refusal_record(pid, error);
    return FAIL("%s%s", error_text(),
                refusal == REFUSAL_GONE ? " If it had a state file, give that instead."
                : refusal == REFUSAL_DENIED
                    ? " If you start it with HEAPPROF_STATE_DIR and not by heapprof run, "
                      "its user can give that directory to heapprof dump."
                    : "");
}

static bool is_attached_library(const char *path) {
    return text_after_prefix(text_base_name(path), "memfd:" ATTACH_LIBRARY);
}

bool proc_is_library_path(const char *path) {
    return text_after_prefix(text_base_name(path), "libheapprof") || is_attached_library(path);
}

static bool read_map(struct library_mappings *mappings, pid_t own_pid) {
    struct map_file map;
    if (!map_file_open(&map, temp_format("%s/maps", mappings->directory))) {
        return fail_with_errno(mappings->pid, errno);
    }
    /* The name must hold this pid, because a child may still have its parent's state file
     * mapped. */
    const char *own_prefix = temp_format(LEDGER_FILE_PREFIX "%d.", own_pid);
    while (map_file_read_line(&map)) {
        const struct map_entry *entry = &map.entry;
        if (!entry->is_readable || !entry->is_writable || entry->is_executable) {
            continue;
        }
        const char *name = *entry->path == '/' ? text_base_name(entry->path) : "";
        const char *supervisor = text_after_prefix(name, "memfd:" HANDOVER_LABEL);
        if (entry->is_shared && text_after_prefix(name, own_prefix)) {
            mappings->state_file = temp_format("%s/root%s", mappings->directory, entry->path);
        } else if (entry->is_shared && supervisor) {
            mappings->supervisor = (pid_t)strtol(supervisor, NULL, 10);
            /* A parent's memory, if it is still here, is older. */
            mappings->shared_inode =
                entry->inode > mappings->shared_inode ? entry->inode : mappings->shared_inode;
        } else if (!entry->is_shared && proc_is_library_path(name) && !mappings->data_start) {
            mappings->was_attached = is_attached_library(name);
            mappings->data_start = entry->start;
            mappings->data_end = entry->end;
        }
    }
    map_file_close(&map);
    return true;
}

static bool find_beacon(int memory, const struct library_mappings *mappings,
                        struct beacon *beacon) {
    size_t size = mappings->data_end - mappings->data_start;
    char *data = NEW(char, LARGEST_DATA_SEGMENT + sizeof *beacon);
    ssize_t read =
        system_read_at(memory, data, size < LARGEST_DATA_SEGMENT ? size : LARGEST_DATA_SEGMENT,
                       mappings->data_start);
    const char *found =
        read > 0 ? memmem(data, (size_t)read, BEACON_MAGIC, sizeof BEACON_MAGIC) : NULL;
    if (found) {
        memcpy(beacon, found, sizeof *beacon);
    }
    free(data);
    return found ? ledger_copy_knows_version(beacon->version)
                 : FAIL("its library cannot be read just now. Try again.");
}

static bool copy_from_memory(const struct library_mappings *mappings,
                             const struct proc_status *status, bool with_blocks,
                             struct ledger_copy *copy) {
    int memory = open(temp_format("%s/mem", mappings->directory), O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        return fail_with_errno(mappings->pid, errno);
    }
    struct beacon beacon;
    uint64_t handle = 0;
    bool copied =
        find_beacon(memory, mappings, &beacon) &&
        (system_read_at(memory, &handle, sizeof handle, (uintptr_t)beacon.slot) == sizeof handle ||
         FAIL("it is starting or ending. Try again.")) &&
        (handle == 0 || ledger_copy_from_memory(copy, memory, handle, beacon.version, with_blocks));
    if (copied && handle == 0) {
        struct ledger_identity identity = {.pid = (uint32_t)status->own_pid,
                                           .clock_origin = clock_monotonic()};
        memcpy(identity.command, status->command, sizeof status->command);
        ledger_copy_make_empty(copy, &identity);
    }
    close(memory);
    return copied;
}

static bool copy_from_supervisor(const struct library_mappings *mappings, pid_t own_pid,
                                 bool with_blocks, struct ledger_copy *copy) {
    DIR *descriptors = opendir(temp_format("/proc/%d/fd", mappings->supervisor));
    bool copied = false;
    for (struct dirent *entry; descriptors && !copied && (entry = readdir(descriptors));) {
        struct stat status;
        int descriptor = fstatat(dirfd(descriptors), entry->d_name, &status, 0) == 0 &&
                                 S_ISREG(status.st_mode) && status.st_ino == mappings->shared_inode
                             ? openat(dirfd(descriptors), entry->d_name, O_RDONLY | O_CLOEXEC)
                             : -1;
        if (descriptor >= 0) {
            copied = ledger_copy_from_shared(copy, (struct ledger_source){descriptor}, with_blocks,
                                             true) &&
                     copy->summary.identity.pid == (uint32_t)own_pid;
            close(descriptor);
        }
        if (!copied) {
            ledger_copy_free(copy);
        }
    }
    if (descriptors) {
        closedir(descriptors);
    }
    return copied;
}

/* Once the first thread has left, only the others have a map. */
pid_t proc_live_thread(pid_t pid) {
    struct proc_status status;
    if (!proc_read_status(pid, &status) || status.mapped_bytes != 0) {
        return pid;
    }
    pid_t live = pid;
    DIR *threads = opendir(temp_format("/proc/%d/task", pid));
    for (struct dirent *entry; threads && live == pid && (entry = readdir(threads));) {
        pid_t thread;
        if (proc_parse_pid(entry->d_name, &thread) && proc_read_status(thread, &status) &&
            status.mapped_bytes != 0) {
            live = thread;
        }
    }
    if (threads) {
        closedir(threads);
    }
    return live;
}

bool proc_is_ledger_path(const char *path) {
    const char *name = text_base_name(path);
    return text_after_prefix(name, "memfd:" HANDOVER_LABEL) ||
           (text_after_prefix(name, LEDGER_FILE_PREFIX) && strstr(name, LEDGER_FILE_SUFFIX));
}

static bool copy_from_anywhere(const struct library_mappings *mappings,
                               const struct proc_status *status, bool with_blocks,
                               struct ledger_copy *copy) {
    struct ledger_copy filed = {0};
    bool has_filed = mappings->state_file
                         ? ledger_copy_from_file(&filed, mappings->state_file, with_blocks, true)
                         : mappings->supervisor &&
                               copy_from_supervisor(mappings, status->own_pid, with_blocks, &filed);
    if ((!has_filed || filed.summary.has_unfiled_part) &&
        copy_from_memory(mappings, status, with_blocks, copy)) {
        ledger_copy_free(&filed);
        return true;
    }
    *copy = filed;
    return has_filed;
}

enum proc_outcome proc_copy_ledger_through(pid_t pid, pid_t thread, bool with_blocks,
                                           struct ledger_copy *copy) {
    struct proc_status status;
    if (!proc_read_status(pid, &status)) {
        fail_with_errno(pid, ESRCH);
        return PROC_FAILED;
    }
    struct library_mappings mappings = {pid, temp_format("/proc/%d", thread)};
    if (!read_map(&mappings, status.own_pid)) {
        return PROC_FAILED;
    }
    if (mappings.data_start) {
        if (!copy_from_anywhere(&mappings, &status, with_blocks, copy)) {
            return PROC_FAILED;
        }
        if (!mappings.was_attached || copy->summary.is_leased) {
            return PROC_COPIED;
        }
        ledger_copy_free(copy);
    }
    error_record("%s is not profiled. %s", status.command, bypass_explain_absence(pid));
    return PROC_NOT_PROFILED;
}

enum proc_outcome proc_copy_ledger(pid_t pid, bool with_blocks, struct ledger_copy *copy) {
    enum proc_outcome outcome =
        proc_copy_ledger_through(pid, proc_live_thread(pid), with_blocks, copy);
    if (outcome != PROC_COPIED) {
        error_record("process %d: %s", pid, error_text());
    }
    return outcome;
}

static bool is_same_file(const char *one, const char *other) {
    struct stat first;
    struct stat second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

pid_t proc_find_writer(const char *state_file) {
    const char *digits = text_after_prefix(text_base_name(state_file), LEDGER_FILE_PREFIX);
    pid_t own_pid;
    if (!digits || !proc_parse_pid(temp_copy_bytes(digits, strcspn(digits, ".")), &own_pid)) {
        return 0;
    }
    pid_t writer = 0;
    pid_vector pids = proc_find_by_own_pid(own_pid);
    FOR_EACH (pid, pids) {
        struct library_mappings mappings = {*pid, temp_format("/proc/%d", *pid)};
        if (read_map(&mappings, own_pid) && mappings.state_file &&
            is_same_file(mappings.state_file, state_file)) {
            writer = *pid;
        }
    }
    free(pids.items);
    return writer;
}
