#include "base/system.h"

#include "base/clock.h"
#include "base/own_ranges.h"
#include "base/placement.h"
#include "base/system_call.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <termios.h>
#include <unistd.h>

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* This is only a statistic, so all access to it is relaxed. */
static _Atomic uint64_t mapped_bytes;

long system_call(long number, long a, long b, long c, long d, long e, long f) {
    int saved_errno = errno;
    long result = syscall(number, a, b, c, d, e, f);
    if (result == -1) {
        result = -errno;
    }
    errno = saved_errno;
    return result;
}

long system_call_mmap(size_t size, int protection, int flags, int descriptor, uint64_t offset) {
    uintptr_t hint = placement_take(size);
    long result = CALL(mmap, hint, size, protection, flags, descriptor, offset);
    if (result < 0) {
        placement_give_back(hint, size);
    }
    return result;
}

int system_note_mapping(long result, size_t size, void **memory) {
    if (result <= 0) {
        return (int)result;
    }
    atomic_fetch_add_explicit(&mapped_bytes, size, memory_order_relaxed);
    *memory = (void *)result;
    return 0;
}

static void *map_private(size_t size, bool is_root) {
    void *memory = NULL;
    system_note_mapping(
        system_call_mmap(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size,
        &memory);
    if (memory) {
        own_ranges_add(memory, size, is_root);
    }
    return memory;
}

void *system_map(size_t size) {
    return map_private(size, false);
}

void *system_map_root(size_t size) {
    return map_private(size, true);
}

int system_map_code(uintptr_t address, size_t size) {
    void *memory = NULL;
    int error = system_note_mapping(CALL(mmap, address, size, PROT_READ | PROT_EXEC,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
                                    size, &memory);
    if (memory) {
        own_ranges_add(memory, size, false);
    }
    return error;
}

void system_unmap(void *memory, size_t size) {
    own_ranges_remove(memory);
    if (CALL(munmap, memory, size) == 0) {
        atomic_fetch_sub_explicit(&mapped_bytes, size, memory_order_relaxed);
        placement_give_back((uintptr_t)memory, size);
    }
}

uint64_t system_mapped_bytes(void) {
    return atomic_load_explicit(&mapped_bytes, memory_order_relaxed);
}

bool system_wipe_on_fork(void *memory, size_t size) {
    return CALL(madvise, memory, size, MADV_WIPEONFORK) == 0;
}

bool system_unmap_on_fork(void *memory, size_t size) {
    /* The child would inherit the list, and may map something else here. */
    own_ranges_remove(memory);
    return CALL(madvise, memory, size, MADV_DONTFORK) == 0;
}

void system_prefer_huge_pages(void *memory, size_t size) {
    CALL(madvise, memory, size, MADV_HUGEPAGE);
}

int system_protect(uintptr_t page, size_t size, int protection) {
    return (int)CALL(mprotect, page, size, protection);
}

bool system_is_readable(uintptr_t address) {
    /* A futex wait has the kernel read a word, and every sandbox that allows threads allows it.
     * The word all but never matches; if it does, the wait is over at once. */
    static const struct timespec no_time;
    const uint32_t unlikely_word = 0x6b1d93a7;
    long result = CALL(futex, address & ~(uintptr_t)3, FUTEX_WAIT_PRIVATE, unlikely_word, &no_time);
    return result == -EAGAIN || result == -ETIMEDOUT;
}

bool system_copy_if_readable(void *copy, const void *source, size_t size) {
    struct iovec to = {copy, size};
    struct iovec from = {(void *)source, size};
    long result = CALL(process_vm_readv, CALL(gettid), &to, 1, &from, 1);
    if (result >= 0 || result == -EFAULT) {
        return result == (long)size;
    }
    return system_is_readable((uintptr_t)source) &&
           system_is_readable((uintptr_t)source + size - 1) && memcpy(copy, source, size);
}

static int open_with_mode(const char *path, int flags, mode_t mode) {
    int descriptor = (int)CALL(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, mode);
    if (descriptor < 0 || descriptor > STDERR_FILENO) {
        return descriptor;
    }
    int moved = (int)CALL(fcntl, descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    system_close(descriptor);
    return moved;
}

int system_open(const char *path, int flags) {
    return open_with_mode(path, flags, 0666);
}

int system_create_private(const char *path) {
    return open_with_mode(path, O_RDWR | O_CREAT | O_EXCL, 0600);
}

int system_close(int descriptor) {
    return (int)CALL(close, descriptor);
}

ssize_t system_read_at(int descriptor, void *buffer, size_t size, uint64_t offset) {
    size_t done = 0;
    while (done < size) {
        long count = CALL(pread64, descriptor, (char *)buffer + done, size - done, offset + done);
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0) {
            break;
        } else if (count != -EINTR) {
            return count;
        }
    }
    return (ssize_t)done;
}

ssize_t system_read_text(const char *path, char *buffer, size_t capacity) {
    int descriptor = system_open(path, O_RDONLY);
    if (descriptor < 0) {
        return descriptor;
    }
    ssize_t length = system_read_at(descriptor, buffer, capacity - 1, 0);
    system_close(descriptor);
    buffer[length > 0 ? length : 0] = '\0';
    return length;
}

static int write_all(int descriptor, const char *bytes, size_t size) {
    while (size > 0) {
        long count = CALL(write, descriptor, bytes, size);
        if (count <= 0) {
            return count < 0 ? (int)count : -EIO;
        }
        bytes += count;
        size -= (size_t)count;
    }
    return 0;
}

/* This is the signal state that is saved around a call that may raise SIGPIPE or SIGXFSZ. */
struct signal_guard {
    uint64_t mask, pending;
};

static struct signal_guard block_write_signals(void) {
    struct signal_guard guard = {system_block_signals(), 0};
    CALL(rt_sigpending, &guard.pending, sizeof guard.pending);
    return guard;
}

static int discard_write_signal(struct signal_guard guard, int error) {
    if (error == -EPIPE || error == -EFBIG) {
        /* Take back the signal that we raised, unless the host had one of its own coming. */
        static const struct timespec no_time;
        uint64_t ours = SIGNAL_BIT(error == -EPIPE ? SIGPIPE : SIGXFSZ) & ~guard.pending;
        CALL(rt_sigtimedwait, &ours, NULL, &no_time, sizeof ours);
    }
    system_restore_signals(guard.mask);
    return error;
}

int system_write(int descriptor, const void *bytes, size_t size) {
    struct signal_guard guard = block_write_signals();
    return discard_write_signal(guard, write_all(descriptor, bytes, size));
}

int system_map_file(int descriptor, uint64_t offset, size_t size, size_t room, void **memory) {
    struct signal_guard guard = block_write_signals();
    int error = discard_write_signal(guard, (int)CALL(fallocate, descriptor, 0, offset, room));
    return error < 0 ? error
                     : system_note_mapping(system_call_mmap(size, PROT_READ | PROT_WRITE,
                                                            MAP_SHARED, descriptor, offset),
                                           size, memory);
}

int system_set_file_size(int descriptor, uint64_t size) {
    struct signal_guard guard = block_write_signals();
    return discard_write_signal(guard, (int)CALL(ftruncate, descriptor, size));
}

int system_show_file(int descriptor) {
    long result = system_call_mmap(SYSTEM_SMALLEST_PAGE, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    return result < 0 ? (int)result : 0;
}

void system_blank(void *memory, size_t size) {
    CALL(mmap, memory, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
}

int system_stat_descriptor(int descriptor, struct stat *status) {
    return (int)CALL(newfstatat, descriptor, "", status, AT_EMPTY_PATH);
}

int system_stat(const char *path, struct stat *status, bool follow_links) {
    return (int)CALL(newfstatat, AT_FDCWD, path, status, follow_links ? 0 : AT_SYMLINK_NOFOLLOW);
}

int system_make_directories_above(char *path) {
    int error = 0;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int result = (int)CALL(mkdirat, AT_FDCWD, path, 0777);
        *slash = '/';
        /* The first failure is the cause of those below it. */
        error = result == 0 || result == -EEXIST ? 0 : error ? error : result;
    }
    return error;
}

int system_rename(const char *from, const char *to) {
    return (int)CALL(renameat, AT_FDCWD, from, AT_FDCWD, to);
}

int system_rename_to_new(const char *from, const char *to) {
    int error = (int)CALL(renameat2, AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
    if (error != -EINVAL && error != -ENOSYS && error != -EPERM) {
        return error;
    }
    /* NFS lacks the flag but has links. Some FUSE file systems have neither. */
    error = (int)CALL(linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
    if (error == 0) {
        system_remove(from);
        return 0;
    }
    struct stat status;
    return system_stat(to, &status, false) == 0 ? -EEXIST : system_rename(from, to);
}

int system_remove(const char *path) {
    return (int)CALL(unlinkat, AT_FDCWD, path, 0);
}

int system_read_link(const char *path, char *buffer, size_t capacity) {
    long length = CALL(readlinkat, AT_FDCWD, path, buffer, capacity - 1);
    buffer[length > 0 ? length : 0] = '\0';
    return length < 0 ? (int)length : 0;
}

void system_absolute_path(const char *path, char *buffer, size_t capacity) {
    if (path[0] != '/' && CALL(getcwd, buffer, capacity) > 0 && buffer[0] == '/') {
        size_t length = buffer[1] ? strlen(buffer) : 0;
        const char *rest = strncmp(path, "./", 2) == 0 ? path + 2 : path;
        if (text_format(buffer + length, capacity - length, "/%s", rest)) {
            return;
        }
    }
    text_format(buffer, capacity, "%s", path);
}

int system_flock(int descriptor, int operation) {
    return (int)CALL(flock, descriptor, operation);
}

bool system_is_terminal(int descriptor) {
    struct termios terminal;
    return CALL(ioctl, descriptor, TCGETS, &terminal) == 0;
}

bool system_would_block(int descriptor) {
    struct pollfd request = {.fd = descriptor, .events = POLLOUT};
    struct timespec no_time = {0};
    return CALL(ppoll, &request, 1, &no_time) == 0;
}

pid_t system_process_id(void) {
    return (pid_t)CALL(getpid);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes to it. */
bool system_thread_name(char name[SYSTEM_THREAD_NAME_SIZE]) {
    return CALL(prctl, PR_GET_NAME, name) == 0;
}

void system_sleep(uint64_t nanoseconds) {
    struct timespec time = clock_timespec(nanoseconds);
    CALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &time);
}

uint64_t system_blockable_signals(void) {
    /* A fault or a seccomp trap that is blocked kills the process. */
    return ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |
             SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS));
}

uint64_t system_block_signals(void) {
    uint64_t blocked = system_blockable_signals();
    uint64_t previous = 0;
    CALL(rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof blocked);
    return previous;
}

void system_restore_signals(uint64_t mask) {
    CALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

const char *system_error_text(int error) {
    /* strerror translates, which locks and allocates. */
#if __GLIBC_PREREQ(2, 32)
    const char *text = strerrordesc_np(-error);
#else
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    const char *text = -error < sys_nerr ? sys_errlist[-error] : NULL;
#endif
    return text ? text : "unknown error";
}

void system_signal_self(int signal) {
    CALL(kill, system_process_id(), signal);
}
