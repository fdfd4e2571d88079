#include "target/still_plan.h"

#include "base/text.h"
#include "support/error.h"
#include "support/temp.h"
#include "target/map_file.h"
#include "target/proc_ledger.h"
#include "target/refusal.h"
#include "target/residency.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A forked child has none of its shared pages mapped until it uses them, though they may hold its
 * pointers. But reading a page that nobody has used allocates it, so there is a bound. */
#define LARGEST_WHOLE_SHARED ((uint64_t)4 << 20)

static int compare_starts(const void *one, const void *other) {
    return COMPARE(((const struct address_range *)one)->start,
                   ((const struct address_range *)other)->start);
}

static void leave_out_ledger(struct still_plan *plan, const struct still *still) {
    const struct ledger_header *header = ledger_header(&still->ledger.ledger);
    for (unsigned extent = 0; header && extent < LEDGER_EXTENTS; extent++) {
        const struct ledger_directory_entry *entry = &header->directory[extent];
        uint64_t start = entry->address & -still->page_size;
        uint64_t end = (entry->address + entry->size + still->page_size - 1) & -still->page_size;
        if (entry->kind != EXTENT_ABSENT && start != 0 && start < end) {
            VECTOR_PUSH(plan->left_out, {start, end});
        }
    }
    VECTOR_SORT(plan->left_out, compare_starts);
}

struct address_range still_plan_first_part(const struct still_plan *plan,
                                           struct address_range range) {
    FOR_EACH (gap, plan->left_out) {
        if (gap->start <= range.start && range.start < gap->end) {
            range.start = gap->end < range.end ? gap->end : range.end;
        } else if (range.start < gap->start && gap->start < range.end) {
            range.end = gap->start;
        }
    }
    return range;
}

static void add_region(struct still *still, const struct map_entry *entry) {
    VECTOR_PUSH(still->regions, {.start = entry->start,
                                 .end = entry->end,
                                 .file_offset = entry->file_offset,
                                 .path = string_pool_add(&still->strings, entry->path),
                                 .is_readable = entry->is_readable,
                                 .is_writable = entry->is_writable,
                                 .is_executable = entry->is_executable,
                                 .is_shared = entry->is_shared});
}

static uint64_t bytes_after(const char *line, const char *label) {
    const char *number = text_after_prefix(line, label);
    return number ? strtoull(number, NULL, 10) << 10 : 0;
}

static void read_usage(struct region_usage *usage, const char *line) {
    usage->resident += bytes_after(line, "Rss:");
    usage->resident_share += bytes_after(line, "Pss:");
    usage->anonymous += bytes_after(line, "Anonymous:");
    usage->swapped += bytes_after(line, "Swap:");
    usage->swapped_share += bytes_after(line, "SwapPss:");
    usage->huge += bytes_after(line, "AnonHugePages:") + bytes_after(line, "ShmemPmdMapped:") +
                   bytes_after(line, "FilePmdMapped:");
    usage->hugetlb += bytes_after(line, "Shared_Hugetlb:") + bytes_after(line, "Private_Hugetlb:");
}

bool still_plan_is_shared_memory(const char *path) {
    static const char *const prefixes[] = {"/dev/zero", "/dev/shm/", "/SYSV",
                                           "/memfd:", "[anon_shmem:"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (text_after_prefix(path, prefixes[i])) {
            return true;
        }
    }
    return false;
}

static struct region_plan plan_shared(const struct region *region, const char *flags) {
    const struct region_usage *usage = &region->usage;
    uint64_t size = region->end - region->start;
    bool is_memory = still_plan_is_shared_memory(region->path);
    bool is_device = !is_memory && text_after_prefix(region->path, "/dev/") && !usage->hugetlb;
    /* With this flag it can be made writable, and so may have been. */
    bool may_be_written = region->is_writable || (is_memory && strstr(flags, " mw"));
    if (!may_be_written || is_device || proc_is_ledger_path(region->path)) {
        return (struct region_plan){WANT_NONE};
    }
    if (is_memory && size <= LARGEST_WHOLE_SHARED && !strstr(flags, " ht")) {
        return (struct region_plan){WANT_ALL, size};
    }
    return (struct region_plan){WANT_MAPPED, usage->resident + usage->hugetlb};
}

/* proc(5) explains the flags, under VmFlags. */
static void plan_region(struct still_plan *plan, const struct region *region, const char *flags) {
    const struct region_usage *usage = &region->usage;
    struct region_plan part = {WANT_WRITTEN, usage->anonymous + usage->swapped + usage->hugetlb,
                               !strstr(flags, " dc") && !strstr(flags, " wf")};
    if (region->is_shared) {
        part = plan->purpose == STILL_FOR_ACCOUNT ? (struct region_plan){WANT_NONE}
                                                  : plan_shared(region, flags);
    }
    struct address_range first =
        still_plan_first_part(plan, (struct address_range){region->start, region->end});
    if (part.bytes == 0 || first.start == first.end || strstr(flags, " io") ||
        strstr(flags, " pf")) {
        part = (struct region_plan){WANT_NONE};
    }
    VECTOR_PUSH(plan->regions, part);
    plan->bytes += part.bytes;
    plan->bytes_in_clone += part.is_in_clone ? part.bytes : 0;
    plan->span += part.wanted != WANT_NONE ? region->end - region->start : 0;
    /* Copy-on-write may find no huge page in the pool. With userfaultfd, a fork may wait for a
     * thread that we have stopped. */
    plan->forbids_clone |= (!region->is_shared && strstr(flags, " ht")) || strstr(flags, " um") ||
                           strstr(flags, " uw") || strstr(flags, " ui");
}

/* The flags are a region's last line. */
static void read_details(struct still_plan *plan, struct region *region, const char *line) {
    if (text_after_prefix(line, "VmFlags:")) {
        plan_region(plan, region, line);
    } else {
        read_usage(&region->usage, line);
    }
}

bool still_plan_make(struct still_plan *plan, struct still *still, enum still_purpose purpose) {
    *plan = (struct still_plan){.purpose = purpose};
    still->page_size = (uint64_t)getpagesize();
    leave_out_ledger(plan, still);
    struct map_file map;
    if (!map_file_open(&map, temp_format("/proc/%d/smaps", still->pid))) {
        refusal_record(still->pid, errno);
        return false;
    }
    while (map_file_read_line(&map)) {
        if (map.is_entry) {
            add_region(still, &map.entry);
        } else if (plan->regions.count < still->regions.count) {
            read_details(plan, &still->regions.items[plan->regions.count], map.line);
        }
    }
    map_file_close(&map);
    return (plan->regions.count == still->regions.count ||
            FAIL("its memory map cannot be read.")) &&
           (purpose == STILL_FOR_MARKING || residency_read(still));
}

bool still_plan_read_map(struct still *still) {
    still->page_size = (uint64_t)getpagesize();
    struct map_file map;
    if (!map_file_open(&map, temp_format("/proc/%d/maps", still->pid))) {
        return false;
    }
    while (map_file_read_line(&map)) {
        add_region(still, &map.entry);
    }
    map_file_close(&map);
    return true;
}

void still_plan_free(struct still_plan *plan) {
    free(plan->regions.items);
    free(plan->left_out.items);
    *plan = (struct still_plan){0};
}
