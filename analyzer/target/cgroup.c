#include "target/cgroup.h"

#include "base/system.h"
#include "support/temp.h"
#include "target/status_file.h"

#include <string.h>

/* The names that a version of cgroups uses. */
struct cgroup_version {
    const char *marker; /* what comes before the path in /proc/PID/cgroup */
    const char *mount;
    const char *limit, *throttle, *usage;
    const char *active_cache, *inactive_cache, *anonymous, *files, *shared; /* in memory.stat */
};

/* Where both are mounted, memory belongs to the first version. */
static const struct cgroup_version VERSIONS[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.memsw.limit_in_bytes",
     "memory.usage_in_bytes", "\ntotal_active_file ", "\ntotal_inactive_file ", "\ntotal_rss ",
     "\ntotal_cache ", "\ntotal_shmem "},
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.high", "memory.current", "\nactive_file ",
     "\ninactive_file ", "anon ", "\nfile ", "\nshmem "},
};

static uint64_t left_of(uint64_t whole, uint64_t used) {
    return whole > used ? whole - used : 0;
}

struct cgroup cgroup_of(const char *process) {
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

struct cgroup cgroup_parent(struct cgroup cgroup) {
    const char *slash = strrchr(cgroup.path, '/');
    cgroup.path = slash ? temp_copy_bytes(cgroup.path, (size_t)(slash - cgroup.path)) : NULL;
    return cgroup;
}

bool cgroup_is_within(struct cgroup inner, struct cgroup outer) {
    while (inner.path && strcmp(inner.path, outer.path) != 0) {
        inner = cgroup_parent(inner);
    }
    return inner.path != NULL;
}

const char *cgroup_file(struct cgroup cgroup, const char *name) {
    return temp_format("%s%s/%s", cgroup.version->mount, cgroup.path, name);
}

static uint64_t value_of(struct cgroup cgroup, const char *name, uint64_t otherwise) {
    return status_file_number_in(cgroup_file(cgroup, name), "", otherwise);
}

static uint64_t statistic(struct cgroup cgroup, const char *label) {
    return status_file_number_in(cgroup_file(cgroup, "memory.stat"), label, 0);
}

/* A container may have its own cgroup mounted as the root. The levels below are then missing, and
 * count as unlimited. */
static uint64_t limit_of(struct cgroup cgroup) {
    uint64_t limit = value_of(cgroup, cgroup.version->limit, CGROUP_UNLIMITED);
    uint64_t throttle = value_of(cgroup, cgroup.version->throttle, CGROUP_UNLIMITED);
    limit = throttle < limit ? throttle : limit;
    return limit > CGROUP_UNLIMITED / 4 ? CGROUP_UNLIMITED : limit;
}

uint64_t cgroup_room(struct cgroup cgroup) {
    const struct cgroup_version *names = cgroup.version;
    uint64_t limit = limit_of(cgroup);
    if (limit == CGROUP_UNLIMITED) {
        return limit;
    }
    uint64_t cache =
        statistic(cgroup, names->active_cache) + statistic(cgroup, names->inactive_cache);
    return left_of(limit, left_of(value_of(cgroup, names->usage, 0), cache));
}

struct cgroup cgroup_tightest(struct cgroup cgroup) {
    struct cgroup tightest = {0};
    for (uint64_t least = CGROUP_UNLIMITED; cgroup.path; cgroup = cgroup_parent(cgroup)) {
        uint64_t room = cgroup_room(cgroup);
        if (room < least) {
            least = room;
            tightest = cgroup;
        }
    }
    return tightest;
}

struct cgroup_usage cgroup_usage(struct cgroup cgroup) {
    const struct cgroup_version *names = cgroup.version;
    struct cgroup_usage usage = {limit_of(cgroup), .anonymous = statistic(cgroup, names->anonymous),
                                 .shared = statistic(cgroup, names->shared)};
    usage.cache = left_of(statistic(cgroup, names->files), usage.shared);
    uint64_t known = usage.anonymous + usage.cache + usage.shared;
    usage.kernel = left_of(value_of(cgroup, names->usage, 0), known);
    usage.used = known + usage.kernel;
    return usage;
}
