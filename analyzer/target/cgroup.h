/* The memory cgroup of a process, in either version of cgroups. Paths are temporary strings. */
#ifndef HEAPPROF_TARGET_CGROUP_H
#define HEAPPROF_TARGET_CGROUP_H

#include <stdbool.h>
#include <stdint.h>

#define CGROUP_UNLIMITED UINT64_MAX

struct cgroup {
    const struct cgroup_version *version;
    const char *path; /* empty for the root, and NULL for no cgroup at all */
};

/* All that counts against a cgroup, in bytes. The last four add up to `used`. */
struct cgroup_usage {
    uint64_t limit, used;
    uint64_t anonymous, cache, shared, kernel; /* `shared` is shared memory and tmpfs */
};

/* `process` is a pid or "self". */
struct cgroup cgroup_of(const char *process);
struct cgroup cgroup_parent(struct cgroup cgroup);
bool cgroup_is_within(struct cgroup inner, struct cgroup outer);
const char *cgroup_file(struct cgroup cgroup, const char *name);

/* Returns how much this one cgroup can take before it kills or throttles, once its cache is gone.
 */
uint64_t cgroup_room(struct cgroup cgroup);
/* Returns the cgroup or ancestor that has the least room. If none has a limit, its path is NULL. */
struct cgroup cgroup_tightest(struct cgroup cgroup);
struct cgroup_usage cgroup_usage(struct cgroup cgroup);

#endif
