#include "symbols/elf_guard.h"

#include "base/clock.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Copying this much takes about as long as mapping it. */
#define LARGEST_COPIED (256 << 10)
/* A file's build id is in its first bytes, and the sizes of its sections are in its last. */
#define SAMPLED_END 4096

struct mapped_file {
    Elf *elf;
    int descriptor; /* leads to the same file whatever becomes of its name */
    uint64_t fingerprint;
};

static struct {
    pthread_mutex_t lock;
    struct mapped_file mapped[ELF_GUARD_MOST_MAPPED];
    size_t mapped_count;
    size_t guarded_threads;
    struct sigaction usual_action;
    uintptr_t page_size;
    atomic_bool was_sent;
    siginfo_t sent;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local volatile sig_atomic_t is_guarded, has_faulted;
static _Thread_local sigset_t usual_mask;

static void handle_bus_error(int number, siginfo_t *details, void *context) {
    (void)context;
    int saved_errno = errno;
    char *page = (char *)details->si_addr - (uintptr_t)details->si_addr % shared.page_size;
    if (details->si_code <= 0) {
        shared.sent = *details;
        shared.was_sent = true;
    } else if (is_guarded && mmap(page, shared.page_size, PROT_READ,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page) {
        has_faulted = true;
    } else {
        /* The instruction is run again, and then ends the process. */
        signal(number, SIG_DFL);
    }
    errno = saved_errno;
}

void elf_guard_begin(void) {
    pthread_mutex_lock(&shared.lock);
    if (shared.guarded_threads++ == 0) {
        shared.page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
        sigaction(SIGBUS,
                  &(struct sigaction){.sa_sigaction = handle_bus_error,
                                      .sa_flags = SA_SIGINFO | SA_RESTART},
                  &shared.usual_action);
    }
    pthread_mutex_unlock(&shared.lock);
    is_guarded = true;
    /* The kernel ends a process that faults while it blocks the signal, as `run` does. */
    sigset_t bus_error;
    sigemptyset(&bus_error);
    sigaddset(&bus_error, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus_error, &usual_mask);
}

void elf_guard_end(void) {
    pthread_sigmask(SIG_SETMASK, &usual_mask, NULL);
    is_guarded = has_faulted = false;
    pthread_mutex_lock(&shared.lock);
    if (--shared.guarded_threads == 0) {
        sigaction(SIGBUS, &shared.usual_action, NULL);
        if (atomic_exchange(&shared.was_sent, false)) {
            /* Unlike kill, this keeps the sender. The kernel allows it only for queued signals. */
            shared.sent.si_code = SI_QUEUE;
            syscall(SYS_rt_sigqueueinfo, getpid(), SIGBUS, &shared.sent);
        }
    }
    pthread_mutex_unlock(&shared.lock);
}

bool elf_guard_take_fault(void) {
    bool answer = has_faulted;
    has_faulted = false;
    return answer;
}

/* The time of the last change of status is left out, since it moves when a file is renamed or
 * deleted, which does no harm. */
static uint64_t stamp_of(const struct stat *status) {
    return hash_combine(hash_combine(status->st_ino, (uint64_t)status->st_size),
                        clock_nanoseconds(status->st_mtim));
}

uint64_t elf_guard_stamp(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? stamp_of(&status) : 0;
}

/* cp -p and reproducible builds can give a new file the old one's size and date. */
static uint64_t fingerprint_of(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return 0;
    }
    uint64_t hash = stamp_of(&status);
    const off_t ends[] = {0, status.st_size > SAMPLED_END ? status.st_size - SAMPLED_END : 0};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        char bytes[SAMPLED_END];
        ssize_t size = pread(descriptor, bytes, sizeof bytes, ends[i]);
        hash = hash_bytes(hash, bytes, size > 0 ? (size_t)size : 0);
    }
    return hash;
}

/* Afterwards libelf has no more use for the descriptor. */
static Elf *begin(int descriptor, Elf_Cmd command) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, command, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        return NULL;
    }
    return elf;
}

Elf *elf_guard_open(const char *path) {
    /* The file is opened non-blocking, in case a pipe has taken the name. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) {
        return NULL;
    }
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(descriptor);
        return NULL;
    }
    uint64_t fingerprint = fingerprint_of(descriptor);
    pthread_mutex_lock(&shared.lock);
    bool maps = status.st_size > LARGEST_COPIED && shared.mapped_count < ELF_GUARD_MOST_MAPPED;
    Elf *elf = maps ? begin(descriptor, ELF_C_READ_MMAP) : NULL;
    if (elf) {
        shared.mapped[shared.mapped_count++] = (struct mapped_file){elf, descriptor, fingerprint};
    }
    pthread_mutex_unlock(&shared.lock);
    if (elf) {
        return elf;
    }
    elf = maps ? NULL : begin(descriptor, ELF_C_READ);
    if (elf && fingerprint_of(descriptor) != fingerprint) {
        elf_end(elf);
        elf = NULL;
    }
    close(descriptor);
    return elf;
}

/* The caller holds the lock. Returns NULL for a copy. */
static struct mapped_file *find_mapped(const Elf *elf) {
    for (size_t i = 0; i < shared.mapped_count; i++) {
        if (shared.mapped[i].elf == elf) {
            return &shared.mapped[i];
        }
    }
    return NULL;
}

void elf_guard_close(Elf *elf) {
    pthread_mutex_lock(&shared.lock);
    struct mapped_file *file = find_mapped(elf);
    if (file) {
        close(file->descriptor);
        *file = shared.mapped[--shared.mapped_count];
    }
    pthread_mutex_unlock(&shared.lock);
    elf_end(elf);
}

/* Sections that have been inflated can come to more than the file. */
static uint64_t bytes_of(Elf *elf) {
    size_t whole = 0;
    elf_rawfile(elf, &whole);
    uint64_t sections = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        sections += gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS
                        ? (uint32_t)header.sh_size
                        : 0;
    }
    return sections > whole ? sections : whole;
}

void elf_guard_inspect(Elf *elf, struct elf_state *state) {
    if (!elf) {
        return;
    }
    state->bytes += bytes_of(elf);
    pthread_mutex_lock(&shared.lock);
    const struct mapped_file *file = find_mapped(elf);
    if (file) {
        state->descriptors++;
        state->has_changed |= fingerprint_of(file->descriptor) != file->fingerprint;
    }
    pthread_mutex_unlock(&shared.lock);
}
