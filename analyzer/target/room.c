#include "target/room.h"

#include "base/system.h"
#include "support/error.h"
#include "support/format.h"
#include "support/temp.h"
#include "target/status_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define UNLIMITED UINT64_MAX

/* The names that a version of cgroups uses. */
struct cgroup_version {
    const char *marker; /* what comes before the path in /proc/PID/cgroup */
    const char *mount;
    const char *limit, *throttle, *usage;
    const char *active_cache, *inactive_cache; /* in memory.stat */
};

/* Where both are mounted, memory belongs to the first version. */
static const struct cgroup_version VERSIONS[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.memsw.limit_in_bytes",
     "memory.usage_in_bytes", "\ntotal_active_file ", "\ntotal_inactive_file "},
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.high", "memory.current", "\nactive_file ",
     "\ninactive_file "},
};

struct cgroup {
    const struct cgroup_version *version;
    const char *path; /* empty for the root, and NULL for no cgroup at all */
};

static uint64_t smaller(uint64_t one, uint64_t other) {
    return one < other ? one : other;
}

static uint64_t left_of(uint64_t whole, uint64_t used) {
    return whole - smaller(whole, used);
}

/* Returns the number that follows `label` in the file. */
static uint64_t number_in(const char *path, const char *label, uint64_t otherwise) {
    char text[8192];
    const char *found = system_read_text(path, text, sizeof text) > 0 ? strstr(text, label) : NULL;
    if (!found) {
        return otherwise;
    }
    char *end;
    uint64_t number = strtoull(found + strlen(label), &end, 10);
    return end == found + strlen(label) ? otherwise : number;
}

static uint64_t machine_room(void) {
    return number_in("/proc/meminfo", "MemAvailable:", UNLIMITED >> 10) << 10;
}

static struct cgroup cgroup_of(const char *process) {
    char text[8192] = "";
    system_read_text(temp_format("/proc/%s/cgroup", process), text, sizeof text);
    for (size_t i = 0; i < sizeof VERSIONS / sizeof *VERSIONS; i++) {
        const char *path = strstr(text, VERSIONS[i].marker);
        if (path) {
            path += strlen(VERSIONS[i].marker);
            size_t length = strcspn(path, "\n");
            return (struct cgroup){&VERSIONS[i], temp_copy_bytes(path, length > 1 ? length : 0)};
        }
    }
    return (struct cgroup){0};
}

static struct cgroup parent_of(struct cgroup cgroup) {
    const char *slash = strrchr(cgroup.path, '/');
    cgroup.path = slash ? temp_copy_bytes(cgroup.path, (size_t)(slash - cgroup.path)) : NULL;
    return cgroup;
}

static const char *file_of(struct cgroup cgroup, const char *name) {
    return temp_format("%s%s/%s", cgroup.version->mount, cgroup.path, name);
}

/* A container may have its own cgroup mounted as the root. The levels below are then missing, and
 * count as unlimited. */
static uint64_t cgroup_room(struct cgroup cgroup) {
    const struct cgroup_version *names = cgroup.version;
    uint64_t limit = smaller(number_in(file_of(cgroup, names->limit), "", UNLIMITED),
                             number_in(file_of(cgroup, names->throttle), "", UNLIMITED));
    if (limit > UNLIMITED / 4) {
        return UNLIMITED;
    }
    const char *statistics = file_of(cgroup, "memory.stat");
    uint64_t cache = number_in(statistics, names->active_cache, 0) +
                     number_in(statistics, names->inactive_cache, 0);
    return left_of(limit, left_of(number_in(file_of(cgroup, names->usage), "", 0), cache));
}

static uint64_t limit_room(int resource, const char *usage) {
    struct rlimit limit;
    struct status_file status;
    return getrlimit((__rlimit_resource_t)resource, &limit) == 0 &&
                   limit.rlim_cur != RLIM_INFINITY && status_file_read(&status, 0)
               ? left_of(limit.rlim_cur, status_file_number(&status, usage) << 10)
               : UNLIMITED;
}

static bool fits(uint64_t need, const char *what, uint64_t room, const char *limit,
                 const char *cure) {
    return need <= room ||
           FAIL("a copy of it and the work on that need %s of %s, but %s only %s. %s.",
                format_bytes((double)need), what, limit, format_bytes((double)room), cure);
}

bool room_check(uint64_t bytes, uint64_t addresses) {
    uint64_t in_cgroups = UNLIMITED;
    for (struct cgroup ours = cgroup_of("self"); ours.path; ours = parent_of(ours)) {
        in_cgroups = smaller(in_cgroups, cgroup_room(ours));
    }
    return fits(bytes, "memory", machine_room(), "the machine has", "Free some memory first") &&
           fits(bytes, "memory", in_cgroups, "heapprof's cgroup leaves",
                "Raise its limit, or run heapprof outside it") &&
           fits(addresses, "address space", limit_room(RLIMIT_AS, "VmSize"), "ulimit -v leaves",
                "Raise that limit") &&
           fits(addresses, "address space", limit_room(RLIMIT_DATA, "VmData"), "ulimit -d leaves",
                "Raise that limit");
}

static bool is_within(struct cgroup inner, struct cgroup outer) {
    while (inner.path && strcmp(inner.path, outer.path) != 0) {
        inner = parent_of(inner);
    }
    return inner.path != NULL;
}

bool room_is_there_for_both(pid_t pid, uint64_t theirs, uint64_t ours) {
    enum { STRICT_OVERCOMMIT = 2 }; /* a clone would use up what the process may still map */
    struct cgroup own = cgroup_of("self");
    struct cgroup cgroup = cgroup_of(temp_format("%d", pid));
    bool is_there = theirs + ours <= machine_room() &&
                    number_in("/proc/sys/vm/overcommit_memory", "", 0) != STRICT_OVERCOMMIT;
    if (cgroup.path && !is_within(own, cgroup)) {
        is_there = is_there && !strstr(cgroup.path, "/..") &&
                   system_stat(file_of(cgroup, ""), &(struct stat){0}, true) == 0;
    }
    for (; is_there && cgroup.path; cgroup = parent_of(cgroup)) {
        is_there = theirs + (is_within(own, cgroup) ? ours : 0) <= cgroup_room(cgroup);
    }
    return is_there;
}
