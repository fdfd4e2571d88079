/* Every system call that the library makes, but for those in sharing.h.
 *
 * They bypass libc's wrappers, which are cancellation points and which other preloaded libraries
 * replace with code that allocates. All are safe inside malloc and signal handlers, leave errno
 * alone, and report failure as a negative errno unless they say otherwise. */
#ifndef HEAPPROF_BASE_SYSTEM_H
#define HEAPPROF_BASE_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Every page size is a multiple of the first and divides the second. */
#define SYSTEM_SMALLEST_PAGE ((uintptr_t)4096)
#ifdef __x86_64__
#define SYSTEM_LARGEST_PAGE 4096
#else
#define SYSTEM_LARGEST_PAGE 65536
#endif

/* Returns zeroed private memory, or NULL on failure. */
void *system_map(size_t size);
/* The same, for memory that may have the only copy of one of the host's pointers. A scan looks for
 * pointers there, and in none of our other memory. */
void *system_map_root(size_t size);
/* Maps a file as shared memory, for system_unmap to free. Its `room` on disk, which must cover
 * whole pages, is set aside first, so that a full disk is an error now and never a SIGBUS later. */
int system_map_file(int descriptor, uint64_t offset, size_t size, size_t room, void **memory);
/* Maps zeros that can be run but not written, at this very address, unless something is there. */
int system_map_code(uintptr_t address, size_t size);
/* Maps a page of the file that cannot be touched, so that its name is in the memory map. */
int system_show_file(int descriptor);
/* Replaces what is mapped there with zeroed private memory. */
void system_blank(void *memory, size_t size);
void system_unmap(void *memory, size_t size);
/* Returns how many bytes the library has mapped. */
uint64_t system_mapped_bytes(void);
/* Asks that a forked child see zeros here. gVisor and kernels before 4.14 refuse, and some
 * emulators only pretend. */
bool system_wipe_on_fork(void *memory, size_t size);
/* Asks that a forked child have nothing mapped here. */
bool system_unmap_on_fork(void *memory, size_t size);
void system_prefer_huge_pages(void *memory, size_t size);
int system_protect(uintptr_t page, size_t size, int protection);
/* Returns whether the page that holds `address` can be read, and false if the kernel refuses to
 * say. */
bool system_is_readable(uintptr_t address);
/* Copies a page at most. Another thread may safely unmap the source meanwhile, unless a sandbox
 * refuses process_vm_readv. */
bool system_copy_if_readable(void *copy, const void *source, size_t size);

/* The descriptor is close-on-exec and above 2, so a host's stray printf cannot land in it. */
int system_open(const char *path, int flags);
/* Creates a new file that only its owner can read. */
int system_create_private(const char *path);
int system_close(int descriptor);
/* Reads until `size` bytes have come or the file ends, and returns how many came. */
ssize_t system_read_at(int descriptor, void *buffer, size_t size, uint64_t offset);
/* Reads the start of a file as a string. Returns its length. */
ssize_t system_read_text(const char *path, char *buffer, size_t capacity);
/* Writes everything. A closed pipe or a file size limit is an error, never a signal. */
int system_write(int descriptor, const void *bytes, size_t size);
/* A file size limit is an error here too. */
int system_set_file_size(int descriptor, uint64_t size);
int system_stat_descriptor(int descriptor, struct stat *status);
int system_stat(const char *path, struct stat *status, bool follow_links);
/* This changes `path` while it works, and restores it. */
int system_make_directories_above(char *path);
int system_rename(const char *from, const char *to);
/* Like system_rename, but gives -EEXIST rather than replace `to`. */
int system_rename_to_new(const char *from, const char *to);
int system_remove(const char *path);
int system_read_link(const char *path, char *buffer, size_t capacity);
/* Joins a relative `path` to the working directory. Where that fails, copies it as it is. */
void system_absolute_path(const char *path, char *buffer, size_t capacity);
int system_flock(int descriptor, int operation);
bool system_is_terminal(int descriptor);
/* Returns whether a short write would have to wait, as for a full pipe or a paused terminal. */
bool system_would_block(int descriptor);

pid_t system_process_id(void);
#define SYSTEM_THREAD_NAME_SIZE 16
bool system_thread_name(char name[SYSTEM_THREAD_NAME_SIZE]);
void system_sleep(uint64_t nanoseconds);
/* Blocks all signals but those that report a fault, and returns the mask to restore. */
uint64_t system_block_signals(void);
/* Returns the mask that system_block_signals adds. */
uint64_t system_blockable_signals(void);
void system_restore_signals(uint64_t mask);

/* Returns the text for a negative errno. */
const char *system_error_text(int error);

void system_signal_self(int signal);

#endif
