#include "target/proc.h"

#include "base/quantity.h"
#include "base/system.h"
#include "base/text.h"
#include "ledger/beacon.h"
#include "support/error.h"
#include "support/temp.h"
#include "target/bypass.h"
#include "target/refusal.h"
#include "target/status_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_DATA_SEGMENT ((uint64_t)1 << 20)

bool proc_parse_pid(const char *text, pid_t *pid) {
    uint64_t number;
    bool valid = quantity_parse_count(text, &number) && number > 0 && number <= INT32_MAX;
    *pid = valid ? (pid_t)number : 0;
    return valid;
}

bool proc_read_status(pid_t pid, struct proc_status *status) {
    struct status_file file;
    *status = (struct proc_status){0};
    if (pid == 0 || !status_file_read(&file, pid) || status_file_has_ended(&file)) {
        return false;
    }
    uint64_t own_pid = status_file_number(&file, "NSpid");
    *status = (struct proc_status){
        (pid_t)status_file_number(&file, "PPid"), own_pid ? (pid_t)own_pid : pid,
        status_file_number(&file, "VmRSS") << 10, status_file_number(&file, "RssAnon") << 10,
        status_file_number(&file, "VmSize") << 10};
    sscanf(file.text, "Name: %15[^\n]", status->command);
    return true;
}

static bool includes(const pid_vector *pids, pid_t pid) {
    FOR_EACH (member, *pids) {
        if (*member == pid) {
            return true;
        }
    }
    return false;
}

struct parentage {
    pid_t pid, parent;
    bool is_witness;
};

typedef VECTOR(struct parentage) parentage_vector;

static parentage_vector list_processes(void) {
    parentage_vector all = {0};
    DIR *directory = opendir("/proc");
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t pid;
        struct proc_status status;
        if (proc_parse_pid(entry->d_name, &pid) && proc_read_status(pid, &status)) {
            VECTOR_PUSH(all, {pid, status.parent, strcmp(status.command, PROC_WITNESS_NAME) == 0});
        }
    }
    if (directory) {
        closedir(directory);
    }
    return all;
}

void proc_add_descendants(pid_vector *pids) {
    parentage_vector all = list_processes();
    for (size_t i = 0; i < pids->count; i++) {
        FOR_EACH (process, all) {
            if (process->parent == pids->items[i] && !includes(pids, process->pid)) {
                VECTOR_PUSH(*pids, process->pid);
            }
        }
    }
    free(all.items);
}

/* Returns 0 unless the process is `heapprof run` and its program is running. */
static pid_t program_of(const parentage_vector *all, pid_t supervisor) {
    pid_t witness = 0;
    FOR_EACH (process, *all) {
        witness = process->parent == supervisor && process->is_witness ? process->pid : witness;
    }
    /* As a container's first process, it adopts orphans too. The program is the child that it made
     * next after the witness. The distance is unsigned because pids wrap around. */
    pid_t program = 0;
    FOR_EACH (process, *all) {
        if (witness != 0 && process->parent == supervisor && !process->is_witness &&
            (program == 0 || (unsigned)(process->pid - witness) < (unsigned)(program - witness))) {
            program = process->pid;
        }
    }
    return program;
}

pid_t proc_look_through_run(pid_t pid) {
    parentage_vector all = list_processes();
    /* The bound matters only if pids were used again while the list was made. */
    pid_t program;
    for (size_t i = 0; i < all.count && (program = program_of(&all, pid)) != 0; i++) {
        pid = program;
    }
    free(all.items);
    return pid;
}

/* What a process's memory map shows of the library and its state file. */
struct library_mappings {
    pid_t pid;
    const char *directory; /* in /proc */
    const char *state_file;
    uint64_t data_start, data_end; /* the library's */
};

static bool fail_with_errno(pid_t pid, int error) {
    enum refusal refusal = refusal_record(pid, error);
    return FAIL("%s%s", error_text(),
                refusal == REFUSAL_GONE     ? " If it had a state file, give that instead."
                : refusal == REFUSAL_DENIED ? " If you start it with HEAPPROF_STATE_DIR, "
                                              "its user can give that directory to heapprof dump."
                                            : "");
}

static bool read_map(struct library_mappings *mappings, pid_t own_pid) {
    FILE *map = fopen(temp_format("%s/maps", mappings->directory), "re");
    if (!map) {
        return fail_with_errno(mappings->pid, errno);
    }
    /* The name must hold this pid, because a child may still have its parent's state file
     * mapped. */
    const char *own_prefix = temp_format(LEDGER_FILE_PREFIX "%d.", own_pid);
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, map) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        const char *name = path ? text_base_name(path) : "";
        char *end;
        uint64_t start = strtoull(line, &end, 16);
        uint64_t limit = strtoull(end + 1, &end, 16);
        if (strncmp(end, " rw-s", 5) == 0 && text_after_prefix(name, own_prefix)) {
            mappings->state_file = temp_format("%s/root%s", mappings->directory, path);
        } else if (strncmp(end, " rw-p", 5) == 0 && text_after_prefix(name, "libheapprof") &&
                   !mappings->data_start) {
            mappings->data_start = start;
            mappings->data_end = limit;
        }
    }
    free(line);
    fclose(map);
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

/* Once the first thread has left, only the others have a map. */
static const char *live_thread_directory(pid_t pid, const struct proc_status *status) {
    const char *path = temp_format("/proc/%d", pid);
    DIR *threads = status->mapped_bytes == 0 ? opendir(temp_format("%s/task", path)) : NULL;
    pid_t thread;
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        path = proc_parse_pid(entry->d_name, &thread) ? temp_format("/proc/%d", thread) : path;
    }
    if (threads) {
        closedir(threads);
    }
    return path;
}

static enum proc_outcome copy_ledger(pid_t pid, bool with_blocks, struct ledger_copy *copy) {
    struct proc_status status;
    if (!proc_read_status(pid, &status)) {
        fail_with_errno(pid, ESRCH);
        return PROC_FAILED;
    }
    struct library_mappings mappings = {pid, live_thread_directory(pid, &status)};
    if (!read_map(&mappings, status.own_pid)) {
        return PROC_FAILED;
    }
    if (!mappings.data_start) {
        error_record("%s is not profiled. %s", status.command, bypass_explain_absence(pid));
        return PROC_NOT_PROFILED;
    }
    struct ledger_copy filed = {0};
    bool has_filed =
        mappings.state_file && ledger_copy_from_file(&filed, mappings.state_file, with_blocks);
    if ((!has_filed || filed.summary.has_unfiled_part) &&
        copy_from_memory(&mappings, &status, with_blocks, copy)) {
        ledger_copy_free(&filed);
        return PROC_COPIED;
    }
    *copy = filed;
    return has_filed ? PROC_COPIED : PROC_FAILED;
}

enum proc_outcome proc_copy_ledger(pid_t pid, bool with_blocks, struct ledger_copy *copy) {
    enum proc_outcome outcome = copy_ledger(pid, with_blocks, copy);
    if (outcome != PROC_COPIED) {
        error_record("process %d: %s", pid, error_text());
    }
    return outcome;
}
