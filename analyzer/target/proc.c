#include "target/proc.h"

#include "base/quantity.h"
#include "base/system.h"
#include "support/temp.h"
#include "target/status_file.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>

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
    resident_parse(&status->resident, file.text);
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
    pid_t pid, parent, own_pid;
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
            VECTOR_PUSH(all, {pid, status.parent, status.own_pid,
                              strcmp(status.command, PROC_WITNESS_NAME) == 0});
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

pid_vector proc_find_by_own_pid(pid_t own_pid) {
    parentage_vector all = list_processes();
    pid_vector pids = {0};
    FOR_EACH (process, all) {
        if (process->own_pid == own_pid) {
            VECTOR_PUSH(pids, process->pid);
        }
    }
    free(all.items);
    return pids;
}

pid_vector proc_children(pid_t pid, pid_t thread) {
    pid_vector children = {0};
    char text[8192] = "";
    system_read_text(temp_format("/proc/%d/task/%d/children", pid, thread), text, sizeof text);
    /* Each id ends in a space, unless it has been cut off. */
    pid_t child;
    for (char *next = text; (child = (pid_t)strtol(next, &next, 10)) > 0 && *next == ' ';) {
        VECTOR_PUSH(children, child);
    }
    return children;
}

pid_vector proc_threads(pid_t pid) {
    pid_vector all = {0};
    DIR *threads = opendir(temp_format("/proc/%d/task", pid));
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        pid_t thread;
        if (proc_parse_pid(entry->d_name, &thread)) {
            VECTOR_PUSH(all, thread);
        }
    }
    if (threads) {
        closedir(threads);
    }
    return all;
}

pid_vector proc_running_threads(pid_t pid) {
    pid_vector threads = proc_threads(pid);
    size_t kept = 0;
    FOR_EACH (thread, threads) {
        struct status_file status;
        if (status_file_read(&status, *thread) && *status_file_field(&status, "State") == 'R') {
            threads.items[kept++] = *thread;
        }
    }
    threads.count = kept;
    return threads;
}

pid_t proc_of_thread(pid_t id) {
    struct status_file status;
    pid_t pid = status_file_read(&status, id) ? (pid_t)status_file_number(&status, "Tgid") : 0;
    return pid != 0 ? pid : id;
}
