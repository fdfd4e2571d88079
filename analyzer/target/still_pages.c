/* Pages are read from /proc/PID/mem. process_vm_readv would pin them, which gives the process its
 * own copy of each page that it shares with a relative, and it cannot read what is PROT_NONE. */
#include "target/still_pages.h"

#include "base/clock.h"
#include "support/error.h"
#include "support/format.h"
#include "support/temp.h"
#include "target/pagemap.h"
#include "target/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_READ ((uint64_t)4 << 20)
/* Each stocked region becomes a mapping of its own, and a process can have only so many. */
#define SMALLEST_STOCKED_REGION ((uint64_t)4 << 20)
/* A dense region is copied into huge pages, which take fewer faults and speed up random reads. */
#define HUGE_PAGE ((uint64_t)2 << 20)

struct reader {
    int memory, pagemap;
    uint64_t page_size, deadline;
    const struct region *region;
    enum wanted_pages wanted;
};

static uint64_t bitmap_size(const struct still *still, const struct region *region) {
    return ((region->end - region->start) / still->page_size + 63) / 64 * sizeof(uint64_t);
}

/* Returns 0 for a region with many gaps, where it would take much more memory than was planned. */
static size_t stock_for(const struct region *region, const struct region_plan *planned) {
    uint64_t size = region->end - region->start;
    return size >= SMALLEST_STOCKED_REGION && planned->bytes >= size - size / 16 ? size & -HUGE_PAGE
                                                                                 : 0;
}

struct page_stock still_pages_stock(const struct still *still, const struct still_plan *plan) {
    size_t size = 0;
    for (size_t i = 0; i < plan->regions.count; i++) {
        size += stock_for(&still->regions.items[i], &plan->regions.items[i]);
    }
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) {
        return (struct page_stock){0};
    }
    madvise(bytes, size, MADV_HUGEPAGE);
    for (size_t at = 0; at < size; at += still->page_size) {
        bytes[at] = 0;
    }
    return (struct page_stock){bytes, size};
}

void still_pages_free_stock(struct page_stock *stock) {
    if (stock->size > 0) {
        munmap(stock->bytes, stock->size);
    }
    *stock = (struct page_stock){0};
}

static bool move_stock(struct page_stock *stock, uint8_t *place, size_t size) {
    size = size < stock->size ? size : stock->size;
    if (size == 0) {
        return true;
    }
    if (mremap(stock->bytes, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED) {
        return FAIL("there is no memory for a copy of it: %s.", strerror(errno));
    }
    *stock = (struct page_stock){stock->bytes + size, stock->size - size};
    return true;
}

bool still_pages_reserve(struct still *still, const struct still_plan *plan,
                         struct page_stock *stock) {
    uint64_t span = plan->span;
    uint64_t size = 0;
    for (size_t i = 0; i < plan->regions.count; i++) {
        span += stock_for(&still->regions.items[i], &plan->regions.items[i]) ? HUGE_PAGE : 0;
        size += plan->regions.items[i].wanted ? bitmap_size(still, &still->regions.items[i]) : 0;
    }
    size += span;
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) {
        return size == 0
                   ? FAIL("it ended as it was being copied.")
                   : FAIL("a copy of it needs %s of address space, which the kernel refuses: %s.",
                          format_bytes((double)size), strerror(errno));
    }
    still->storage = bytes;
    still->storage_size = size;
    /* Huge pages would fill the gaps of sparse regions. */
    madvise(bytes, size, MADV_NOHUGEPAGE);
    uint8_t *bitmap = bytes + span;
    for (size_t i = 0; i < plan->regions.count; i++) {
        struct region *region = &still->regions.items[i];
        uint64_t length = region->end - region->start;
        if (plan->regions.items[i].wanted == WANT_NONE) {
            continue;
        }
        size_t dense = stock_for(region, &plan->regions.items[i]);
        if (dense > 0) {
            bytes += -(uintptr_t)bytes % HUGE_PAGE;
            madvise(bytes, dense, MADV_HUGEPAGE);
        }
        if (!move_stock(stock, bytes, dense)) {
            return false;
        }
        region->bytes = bytes;
        region->copied = (const void *)bitmap;
        bytes += length;
        bitmap += bitmap_size(still, region);
    }
    return madvise(still->storage, size, MADV_DONTDUMP) == 0 ||
           FAIL("a copy of it cannot be kept out of core dumps: %s.", strerror(errno));
}

static bool is_in_time(const struct reader *reader) {
    return clock_monotonic() < reader->deadline || FAIL("copying it took too long.");
}

static bool copy_range(const struct reader *reader, uint64_t start, uint64_t end) {
    uint8_t *bytes = (uint8_t *)reader->region->bytes;
    uint64_t *copied = (uint64_t *)reader->region->copied;
    while (start < end) {
        uint64_t offset = start - reader->region->start;
        uint64_t size = end - start < LARGEST_READ ? end - start : LARGEST_READ;
        ssize_t count = pread(reader->memory, bytes + offset, size, (off_t)start);
        if (count == 0) {
            return FAIL("it ended as it was being copied.");
        }
        /* EIO is for a page that the process could not read either, such as a guard. */
        if (count < 0 && errno != EIO) {
            return FAIL("its memory cannot be read: %s.", strerror(errno));
        }
        uint64_t pages = count > 0 ? (uint64_t)count / reader->page_size : 0;
        for (uint64_t page = offset / reader->page_size, last = page + pages; page < last; page++) {
            copied[page / 64] |= (uint64_t)1 << page % 64;
        }
        start += (pages > 0 ? pages : 1) * reader->page_size;
        if (!is_in_time(reader)) {
            return false;
        }
    }
    return true;
}

static bool copy_found(void *reader, uint64_t start, uint64_t end, uint64_t bits) {
    (void)bits;
    return copy_range(reader, start, end);
}

static bool copy_wanted(struct reader *reader, uint64_t start, uint64_t end) {
    const struct pagemap pagemap = {reader->pagemap, reader->page_size, reader->deadline};
    return reader->wanted == WANT_ALL
               ? copy_range(reader, start, end)
               : pagemap_visit(&pagemap, start, end,
                               reader->wanted == WANT_WRITTEN ? PAGEMAP_FILE : 0, 0, copy_found,
                               reader);
}

static bool copy_region(struct reader *reader, const struct still_plan *plan) {
    struct address_range part = {.end = reader->region->start};
    while (part.end < reader->region->end) {
        part = still_plan_first_part(plan, (struct address_range){part.end, reader->region->end});
        if (!copy_wanted(reader, part.start, part.end)) {
            return false;
        }
    }
    return true;
}

static bool open_file(pid_t source, const char *name, int *descriptor) {
    *descriptor = open(temp_format("/proc/%d/%s", source, name), O_RDONLY | O_CLOEXEC);
    if (*descriptor < 0) {
        refusal_record(source, errno);
    }
    return *descriptor >= 0;
}

bool still_pages_copy(struct still *still, const struct still_plan *plan, pid_t source,
                      enum still_part part, uint64_t deadline) {
    struct reader reader = {.page_size = still->page_size, .deadline = deadline};
    if (!open_file(source, "mem", &reader.memory)) {
        return false;
    }
    bool copied = open_file(source, "pagemap", &reader.pagemap);
    for (size_t i = 0; copied && i < plan->regions.count; i++) {
        const struct region_plan *planned = &plan->regions.items[i];
        reader.region = &still->regions.items[i];
        reader.wanted = planned->wanted;
        if (planned->wanted != WANT_NONE &&
            part & (planned->is_in_clone ? STILL_IN_CLONE : STILL_NOT_IN_CLONE)) {
            copied = copy_region(&reader, plan);
        }
    }
    /* Memory that has gone looks as if it had no pages. Only then does a read give no error at 0.
     */
    char byte;
    copied = copied &&
             (pread(reader.memory, &byte, 1, 0) != 0 || FAIL("it ended as it was being copied."));
    close(reader.memory);
    if (reader.pagemap >= 0) {
        close(reader.pagemap);
    }
    return copied;
}
