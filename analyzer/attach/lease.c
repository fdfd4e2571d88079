#include "attach/lease.h"

#include "base/system.h"
#include "support/error.h"
#include "support/temp.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel finds each futex at one distance from its entry in the list. The entry must be out of
 * the process's reach, so it has a private page before the header. */
#define ENTRY_ROOM SYSTEM_SMALLEST_PAGE
#define MAPPED_SIZE (ENTRY_ROOM + ledger_extent_size(0))

_Static_assert(LEDGER_LEASE_ABANDONED == FUTEX_OWNER_DIED, "the kernel writes that");

/* This takes the place of libc's list, which is for robust mutexes. The command has none. */
static struct robust_list_head leases = {{&leases.list},
                                         ENTRY_ROOM + offsetof(struct ledger_header, lease)};

static struct robust_list *entry_of(const struct lease *lease) {
    return (void *)((char *)lease->header - ENTRY_ROOM);
}

static struct ledger_header *map_header(int descriptor) {
    char *memory =
        mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *header = memory == MAP_FAILED
                       ? MAP_FAILED
                       : mmap(memory + ENTRY_ROOM, ledger_extent_size(0), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_FIXED, descriptor, 0);
    return header == MAP_FAILED ? NULL : header;
}

bool lease_open(struct lease *lease, pid_t thread, int descriptor) {
    int own = open(temp_format("/proc/%d/fd/%d", thread, descriptor), O_RDWR | O_CLOEXEC);
    *lease = (struct lease){{own}};
    int error = own < 0 ? errno : -system_set_file_size(own, LEASE_SHARED_SIZE);
    /* If either of us could shrink the file, the other would get SIGBUS. */
    if (error == 0 &&
        (fcntl(own, F_ADD_SEALS, F_SEAL_SHRINK) != 0 || !(lease->header = map_header(own)))) {
        error = errno;
    }
    return error == 0 ||
           FAIL("memory for its ledger cannot be shared with it: %s.%s", strerror(error),
                error == EFBIG ? " Run heapprof without ulimit -f." : "");
}

void lease_begin(struct lease *lease) {
    entry_of(lease)->next = leases.list.next;
    atomic_signal_fence(memory_order_seq_cst);
    leases.list.next = entry_of(lease);
    syscall(SYS_set_robust_list, &leases, sizeof leases);
    lease->header->lease = (uint32_t)getpid();
}

void lease_note(struct lease *lease, struct resident_reading resident,
                const struct attachment_figures *figures) {
    resident_notes_add(&lease->notes, &lease->source, &resident);
    size_t position =
        (size_t) * (volatile ledger_ref *)&lease->header->attachment * LEDGER_REF_UNIT;
    if (position != 0 && position + sizeof(struct ledger_attachment) <= ledger_extent_size(0)) {
        ((struct ledger_attachment *)((char *)lease->header + position))->figures = *figures;
    }
}

void lease_end(struct lease *lease) {
    if (!lease->header) {
        return;
    }
    /* If the hooks cannot be taken out, the process then gives the ledger up by itself. */
    lease->header->lease = LEDGER_LEASE_ABANDONED;
    for (struct robust_list *entry = &leases.list; entry->next != &leases.list;
         entry = entry->next) {
        if (entry->next == entry_of(lease)) {
            entry->next = entry->next->next;
            break;
        }
    }
}

void lease_close(struct lease *lease, bool is_unused) {
    if (lease->header) {
        munmap(entry_of(lease), MAPPED_SIZE);
    }
    if (is_unused && lease->header) {
        fallocate(lease->source.descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  LEASE_SHARED_SIZE);
    }
    if (lease->source.descriptor >= 0) {
        close(lease->source.descriptor);
    }
    *lease = (struct lease){{-1}};
}
