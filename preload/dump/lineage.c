#include "dump/lineage.h"

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "sample/process.h"

#include <fcntl.h>
#include <string.h>

#define LIBRARY_NAME "libheapprof"
#define MOST_ANCESTORS 64

/* These are the ids of the process that loaded the library and of its ancestors, nearest first. If
 * there are too many, the last slot holds the topmost. */
static uint64_t inherited[LINEAGE_LENGTH - 1];
static uint32_t ancestor_pids[MOST_ANCESTORS];

struct process_ids {
    uint64_t id;
    uint64_t parent;
};

static bool read_stat(const char *directory, struct process_ids *ids) {
    enum { PARENT_FIELD = 4, START_FIELD = 22 };
    char path[40];
    char text[512];
    text_format(path, sizeof path, "%s/stat", directory);
    const char *next = text;
    uint64_t pid;
    uint64_t start = 0;
    /* The second field is the command's name, which may hold anything. */
    if (system_read_text(path, text, sizeof text) <= 0 || !text_read_decimal(&next, &pid) ||
        !(next = strrchr(text, ')'))) {
        return false;
    }
    ids->parent = 0;
    for (int field = 3; field <= START_FIELD && (next = strchr(next, ' ')); field++) {
        next++;
        if (field == PARENT_FIELD || field == START_FIELD) {
            text_read_decimal(&next, field == PARENT_FIELD ? &ids->parent : &start);
        }
    }
    ids->id = hash_combine(hash_word(pid), start);
    return true;
}

static uint64_t own_id(void) {
    struct process_ids ids;
    return read_stat("/proc/self", &ids)
               ? ids.id
               : hash_combine(process_state.identity.started, process_state.identity.pid);
}

/* A search of a file of records, a byte at a time, for one that begins with `prefix` and goes on to
 * name the library. */
struct scan {
    const char *prefix;
    char separator;
    size_t column, matched;
    bool wrong_prefix, found, saw_empty_record;
};

static void scan_byte(struct scan *scan, char byte, size_t prefix_length) {
    if (byte == scan->separator) {
        scan->saw_empty_record |= scan->column == 0;
        scan->column = scan->matched = 0;
        scan->wrong_prefix = false;
    } else if (scan->column++ < prefix_length) {
        scan->wrong_prefix |= byte != scan->prefix[scan->column - 1];
    } else if (!scan->wrong_prefix) {
        /* The name's first letter does not come again in it, so there is no need to back up. */
        scan->matched =
            byte == LIBRARY_NAME[scan->matched] ? scan->matched + 1 : byte == LIBRARY_NAME[0];
        scan->found = scan->matched == strlen(LIBRARY_NAME);
    }
}

static void scan_file(struct scan *scan, const char *directory, const char *name) {
    /* The buffer is static, since the first malloc may come on any stack. Only start-up gets
     * here. */
    static char buffer[4096];
    text_format(buffer, sizeof buffer, "%s/%s", directory, name);
    int descriptor = system_open(buffer, O_RDONLY);
    if (descriptor < 0) {
        return;
    }
    size_t prefix_length = strlen(scan->prefix);
    ssize_t size = sizeof buffer;
    for (uint64_t offset = 0; !scan->found && size == sizeof buffer; offset += sizeof buffer) {
        size = system_read_at(descriptor, buffer, sizeof buffer, offset);
        for (ssize_t i = 0; i < size && !scan->found; i++) {
            scan_byte(scan, buffer[i], prefix_length);
        }
    }
    system_close(descriptor);
}

static bool is_profiled(const char *directory) {
    struct scan scan = {.prefix = "LD_PRELOAD=", .separator = '\0'};
    scan_file(&scan, directory, "environ");
    /* Servers write their title over their environment. The memory map is slower to read, but is
     * always right. */
    if (!scan.found && scan.saw_empty_record) {
        scan = (struct scan){.prefix = "", .separator = '\n'};
        scan_file(&scan, directory, "maps");
    }
    return scan.found;
}

static void find_ancestors(void) {
    static bool are_found;
    struct process_ids ids;
    bool has_proc = !are_found && read_stat("/proc/self", &ids);
    are_found = true;
    if (!has_proc) {
        return;
    }
    inherited[0] = ids.id;
    for (size_t count = 1; count < MOST_ANCESTORS && ids.parent != 0; count++) {
        char directory[32];
        uint32_t pid = (uint32_t)ids.parent;
        text_format(directory, sizeof directory, "/proc/%u", pid);
        if (!is_profiled(directory) || !read_stat(directory, &ids)) {
            break;
        }
        ancestor_pids[count - 1] = pid;
        inherited[count < COUNT_OF(inherited) ? count : COUNT_OF(inherited) - 1] = ids.id;
    }
}

const uint32_t *lineage_ancestor_pids(void) {
    find_ancestors();
    return ancestor_pids;
}

void lineage_start(void) {
    find_ancestors();
    inherited[0] = inherited[0] ? inherited[0] : own_id();
}

bool lineage_has_profiled_ancestor(void) {
    return process_generation() > 1 || inherited[1] != 0;
}

static uint64_t boot_id(void) {
    char boot[40] = "";
    system_read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    return hash_bytes(0, boot, strlen(boot));
}

uint64_t lineage_unique_id(void) {
    struct stat pids = {0};
    system_stat("/proc/self/ns/pid", &pids, true);
    return hash_combine(hash_combine(boot_id(), pids.st_ino), own_id());
}

struct lineage lineage_of_this_process(void) {
    uint64_t salt = boot_id();
    struct lineage lineage = {{process_generation() > 1 ? own_id() : inherited[0]}};
    memcpy(lineage.ids + 1, inherited, sizeof inherited);
    for (size_t i = 0; i < LINEAGE_LENGTH; i++) {
        lineage.ids[i] = lineage.ids[i] ? hash_combine(salt, lineage.ids[i]) : 0;
    }
    return lineage;
}
