/* The fields of /proc/PID/status. */
#ifndef HEAPPROF_TARGET_STATUS_FILE_H
#define HEAPPROF_TARGET_STATUS_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct status_file {
    char text[32768]; /* most fields come after the list of groups, which can be long */
};

/* A pid of 0 is this process. Returns false if the file is missing or cannot be read. */
bool status_file_read(struct status_file *file, pid_t pid);

/* Returns the text from a field's value on, which is empty if there is no such field. */
const char *status_file_field(const struct status_file *file, const char *name);
/* Returns the last decimal number of a field, or 0. */
uint64_t status_file_number(const struct status_file *file, const char *name);

/* Returns the number that follows `label` in another such file of the kernel's. */
uint64_t status_file_number_in(const char *path, const char *label, uint64_t otherwise);

/* Reads the file of a thread, and returns false if that has ended or is a zombie. */
bool status_file_read_live(struct status_file *file, pid_t thread);

/* A zombie has ended, unless other threads of its process are still running. */
bool status_file_has_ended(const struct status_file *file);

#endif
