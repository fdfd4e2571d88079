#include "scan/claims.h"

#include "support/temp.h"
#include "target/pagemap.h"
#include "target/still_plan.h"

#include <linux/magic.h>
#include <math.h>
#include <sys/vfs.h>

/* smaps rounds each region's share down to a KiB, and so loses this much on average. */
#define ROUNDED_OFF 512

static enum page_nature nature_of_file(const struct still *still, const struct region *region) {
    struct statfs system;
    return still_plan_is_shared_memory(region->path) ||
                   (region->path[0] == '/' &&
                    statfs(temp_format("/proc/%d/root%s", still->pid, region->path), &system) ==
                        0 &&
                    system.f_type == TMPFS_MAGIC)
               ? PAGE_SHARED
               : PAGE_OF_FILE;
}

static double fraction(double part, double whole) {
    return whole > 0 ? fmin(1, fmax(0, part / whole)) : 0;
}

/* An exclusive page counts in full. The others share out what is left of the region's figure, which
 * also makes up for the page of zeros where the kernel cannot leave that out. */
static void add_region(struct claims *claims, const struct region *region,
                       const struct page_run *runs, size_t count, bool counts_shares) {
    const struct region_usage *usage = &region->usage;
    double present[2][2] = {0}; /* by whether they are of a file, and whether they are exclusive */
    for (const struct page_run *run = runs; run < runs + count; run++) {
        if (run->bits & PAGEMAP_PRESENT) {
            present[!!(run->bits & PAGEMAP_FILE)][!!(run->bits & PAGEMAP_EXCLUSIVE)] +=
                (double)(run->end - run->start);
        }
    }
    double resident = (double)usage->resident;
    const double totals[2] = {(double)usage->anonymous, resident - (double)usage->anonymous};
    double exclusive = present[0][1] + present[1][1];
    double share = counts_shares ? fraction((double)usage->resident_share + ROUNDED_OFF - exclusive,
                                            resident - exclusive)
                                 : 1;
    enum page_nature file = totals[1] > 0 ? nature_of_file(claims->still, region) : PAGE_OF_FILE;
    for (const struct page_run *run = runs; run < runs + count; run++) {
        bool is_file = run->bits & PAGEMAP_FILE;
        double weight =
            !(run->bits & PAGEMAP_PRESENT) ? 0
            : run->bits & PAGEMAP_EXCLUSIVE
                ? fraction(totals[is_file], present[is_file][1])
                : share * fraction(totals[is_file] - present[is_file][1], present[is_file][0]);
        VECTOR_PUSH(claims->runs,
                    {run->start, run->end, weight, 0, is_file ? file : PAGE_ANONYMOUS});
    }
}

void claims_open(struct claims *claims, const struct still *still, bool counts_shares) {
    *claims = (struct claims){still};
    size_t next = 0;
    FOR_EACH (region, still->regions) {
        size_t first = next;
        while (next < still->pages.count && still->pages.items[next].start < region->end) {
            next++;
        }
        if (next > first) {
            add_region(claims, region, still->pages.items + first, next - first, counts_shares);
        }
    }
    size_t pages = 0;
    FOR_EACH (run, claims->runs) {
        run->first_page = pages;
        pages += (run->end - run->start) / still->page_size;
    }
    claims->is_claimed = NEW(bool, pages);
}

void claims_close(struct claims *claims) {
    free(claims->runs.items);
    free(claims->is_claimed);
}

/* Returns the index of the first run that ends after the address. */
static size_t first_run_from(const struct claims *claims, uint64_t address) {
    size_t low = 0;
    for (size_t high = claims->runs.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (claims->runs.items[middle].end <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Narrows the run to the range. Returns false if there is no such run, or it lies beyond. */
static bool overlap(const struct claims *claims, size_t index, uint64_t start, uint64_t end,
                    struct weighed_run *part) {
    if (index >= claims->runs.count || claims->runs.items[index].start >= end || start >= end) {
        return false;
    }
    *part = claims->runs.items[index];
    part->start = part->start > start ? part->start : start;
    part->end = part->end < end ? part->end : end;
    return true;
}

struct claim claims_take(struct claims *claims, uint64_t start, uint64_t end) {
    uint64_t page_size = claims->still->page_size;
    struct claim claim = {0};
    struct weighed_run part;
    for (size_t i = first_run_from(claims, start); overlap(claims, i, start, end, &part); i++) {
        uint64_t base = claims->runs.items[i].start;
        uint64_t count = 0;
        for (uint64_t page = (part.start - base) / page_size; base + page * page_size < part.end;
             page++) {
            count += !claims->is_claimed[part.first_page + page];
            claims->is_claimed[part.first_page + page] = true;
        }
        claim.bytes[part.nature] += (double)(count * page_size) * part.weight;
    }
    return claim;
}

struct presence claims_measure_slowly(struct claims *claims, uint64_t start, uint64_t end) {
    struct presence presence = {.untouched = end > start ? end - start : 0};
    struct weighed_run part;
    for (size_t i = first_run_from(claims, start); overlap(claims, i, start, end, &part); i++) {
        presence.resident += (double)(part.end - part.start) * part.weight;
        presence.untouched -= part.end - part.start;
        claims->recent = claims->runs.items[i];
    }
    return presence;
}
