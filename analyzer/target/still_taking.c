#include "target/still_taking.h"

#include "base/system.h"
#include "support/error.h"
#include "support/temp.h"
#include "target/proc_ledger.h"
#include "target/refusal.h"
#include "target/status_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static bool read_regions(struct still *still, pid_t held) {
    FILE *map = fopen(temp_format("/proc/%d/smaps", held), "re");
    if (!map) {
        refusal_record(held, errno);
        return false;
    }
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, map) > 0) {
        struct region region = {0};
        char rights[5];
        int path = 0;
        uint64_t size = 0;
        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &region.start,
                   &region.end, rights, &region.file_offset, &path) == 4) {
            region.path = string_pool_add(&still->strings, line + path);
            region.is_readable = rights[0] == 'r';
            region.is_writable = rights[1] == 'w';
            region.is_executable = rights[2] == 'x';
            region.is_shared = rights[3] == 's';
            VECTOR_PUSH(still->regions, region);
        } else {
            struct region *last = &still->regions.items[still->regions.count - 1];
            sscanf(line, "Anonymous: %" SCNu64, &size);
            sscanf(line, "Swap: %" SCNu64, &size);
            if (!last->bytes && (size || (last->is_shared && last->is_writable))) {
                last->bytes = (const uint8_t *)"";
                still->storage_size += (last->end - last->start) / 4096 * 4097 + 8192;
            }
        }
    }
    free(line);
    fclose(map);
    return true;
}

static bool copy_memory(struct still *still, pid_t held) {
    uint64_t page = still->page_size = (uint64_t)getpagesize();
    if (!read_regions(still, held)) {
        return false;
    }
    uint8_t *next = mmap(NULL, still->storage_size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (next == MAP_FAILED) {
        return FAIL("there is no memory for a copy of it.");
    }
    still->storage = next;
    madvise(next, still->storage_size, MADV_DONTDUMP);
    int memory = open(temp_format("/proc/%d/mem", held), O_RDONLY | O_CLOEXEC);
    int pagemap = open(temp_format("/proc/%d/pagemap", held), O_RDONLY | O_CLOEXEC);
    const struct ledger_header *header = ledger_header(&still->ledger.ledger);
    FOR_EACH (region, still->regions) {
        if (!region->bytes) {
            continue;
        }
        uint64_t pages = (region->end - region->start) / page;
        uint8_t *bytes = next;
        uint64_t *copied = (void *)(bytes + pages * page);
        next += (pages + pages / 8 / page + 1) * page;
        region->bytes = bytes;
        region->copied = copied;
        uint64_t entries[512];
        for (uint64_t i = 0; i < pages; i++) {
            uint64_t address = region->start + i * page;
            if (i % 512 == 0) {
                system_read_at(pagemap, entries, sizeof entries, address / page * 8);
            }
            bool wanted =
                entries[i % 512] >> 62 && (region->is_shared || !(entries[i % 512] >> 61 & 1));
            for (unsigned extent = 0; wanted && header && extent < LEDGER_EXTENTS; extent++) {
                wanted =
                    address - header->directory[extent].address >= header->directory[extent].size;
            }
            if (wanted && system_read_at(memory, bytes + i * page, page, address) > 0) {
                copied[i / 64] |= (uint64_t)1 << i % 64;
            }
        }
    }
    close(memory);
    close(pagemap);
    return true;
}

bool still_take_held(struct still *still, pid_t held, thread_vector threads,
                     const struct still_limits *limits) {
    (void)limits;
    struct status_file status;
    status_file_read(&status, held);
    *still = (struct still){.pid = held, .threads = threads};
    pid_t pid = (pid_t)status_file_number(&status, "Tgid");
    enum proc_outcome outcome = proc_copy_ledger(pid, true, &still->ledger);
    still->has_library = outcome == PROC_COPIED;
    return outcome != PROC_FAILED &&
           (copy_memory(still, held) || FAIL_IN(temp_format("process %d", pid)));
}

bool still_take(struct still *still, pid_t pid, const struct still_limits *limits) {
    *still = (struct still){0};
    thread_vector threads = {0};
    uint64_t start = clock_monotonic();
    int error = ESRCH;
    for (size_t before = SIZE_MAX; before != threads.count;) {
        before = threads.count;
        DIR *tasks = opendir(temp_format("/proc/%d/task", pid));
        for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
            pid_t thread;
            siginfo_t info;
            struct thread_registers registers;
            if (!proc_parse_pid(entry->d_name, &thread)) {
                continue;
            }
            if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0) {
                error = errno;
            } else if (ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0 &&
                       waitid(P_PID, (id_t)thread, &info, WSTOPPED | WEXITED | WNOWAIT | __WALL) ==
                           0 &&
                       registers_read(thread, &registers)) {
                VECTOR_PUSH(threads, registers);
            }
        }
        if (tasks) {
            closedir(tasks);
        }
    }
    if (threads.count == 0) {
        refusal_record(pid, error);
        return FAIL_IN(temp_format("process %d", pid));
    }
    bool taken = still_take_held(still, threads.items[0].thread, threads, limits);
    FOR_EACH (thread, threads) {
        ptrace(PTRACE_DETACH, thread->thread, 0, 0);
    }
    still->pause = clock_monotonic() - start;
    return taken;
}
