#include "cpu/rings.h"

#include "base/clock.h"
#include "base/system.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A sample takes 64 KiB, and a smaller ring would lose most of them. */
#define SMALLEST_RING ((size_t)256 << 10)
#define MOST_BYTES_IN_ALL ((size_t)256 << 20)
#define LARGEST_RECORD (UINT16_MAX + 1)

int rings_open_event(const struct perf_event_attr *attributes, pid_t thread, int cpu) {
    return (int)syscall(SYS_perf_event_open, attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr rings_idle_event(void) {
    return (struct perf_event_attr){PERF_TYPE_SOFTWARE,     sizeof(struct perf_event_attr),
                                    PERF_COUNT_SW_DUMMY,    .disabled = true,
                                    .exclude_kernel = true, .exclude_hv = true};
}

/* The file is a list such as "0-3,6". */
static void list_cpus(struct rings *rings) {
    char text[4096];
    if (system_read_text("/sys/devices/system/cpu/online", text, sizeof text) <= 0) {
        snprintf(text, sizeof text, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    }
    for (char *next = text; *next >= '0' && *next <= '9'; next += *next == ',') {
        long cpu = strtol(next, &next, 10);
        for (long last = *next == '-' ? strtol(next + 1, &next, 10) : cpu; cpu <= last; cpu++) {
            VECTOR_PUSH(rings->all, {(int)cpu, -1});
        }
    }
}

static size_t mapped_size(const struct rings *rings) {
    return rings->size + (size_t)getpagesize();
}

static void unmap_all(struct rings *rings) {
    FOR_EACH (ring, rings->all) {
        if (ring->page) {
            munmap(ring->page, mapped_size(rings));
        }
        if (ring->descriptor >= 0) {
            close(ring->descriptor);
        }
        *ring = (struct ring){ring->cpu, -1};
    }
}

/* A ring belongs to an event on our own thread, so it outlasts any thread that writes to it. */
static int map_all(struct rings *rings) {
    struct perf_event_attr owner = rings_idle_event();
    owner.watermark = true;
    owner.wakeup_watermark = (uint32_t)rings->size / 4;
    FOR_EACH (ring, rings->all) {
        if ((ring->descriptor = rings_open_event(&owner, 0, ring->cpu)) < 0) {
            return errno;
        }
        void *page =
            mmap(NULL, mapped_size(rings), PROT_READ | PROT_WRITE, MAP_SHARED, ring->descriptor, 0);
        if (page == MAP_FAILED) {
            return errno == EPERM ? ENOMEM : errno;
        }
        ring->page = page;
    }
    return 0;
}

int rings_open(struct rings *rings, size_t size) {
    *rings = (struct rings){.size = SMALLEST_RING,
                            .scratch = NEW(uint64_t, LARGEST_RECORD / sizeof(uint64_t))};
    list_cpus(rings);
    while (rings->size < size && 2 * rings->size * rings->all.count <= MOST_BYTES_IN_ALL) {
        rings->size *= 2;
    }
    int error;
    while ((error = map_all(rings)) == ENOMEM && rings->size > SMALLEST_RING) {
        unmap_all(rings);
        rings->size /= 2;
    }
    return error;
}

void rings_close(struct rings *rings) {
    unmap_all(rings);
    free(rings->all.items);
    free(rings->scratch);
    *rings = (struct rings){0};
}

bool rings_wait(const struct rings *rings, uint64_t deadline, struct pollfd wake) {
    struct pollfd *waits = NEW(struct pollfd, rings->all.count + 1);
    waits[0] = wake;
    for (size_t i = 0; i < rings->all.count; i++) {
        waits[i + 1] = (struct pollfd){rings->all.items[i].descriptor, POLLIN};
    }
    uint64_t now = clock_monotonic();
    struct timespec left = clock_timespec(deadline > now ? deadline - now : 0);
    bool is_woken = ppoll(waits, rings->all.count + 1, &left, NULL) > 0 && waits[0].revents != 0;
    free(waits);
    return is_woken;
}

/* Returns the bytes at a position, which are copied if they wrap around. */
static const void *bytes_at(const struct rings *rings, const struct ring *ring, uint64_t position,
                            size_t size) {
    const char *data = (const char *)ring->page + ring->page->data_offset;
    size_t offset = position % rings->size;
    if (offset + size <= rings->size) {
        return data + offset;
    }
    size_t first = rings->size - offset;
    memcpy(rings->scratch, data + offset, first);
    memcpy((char *)rings->scratch + first, data, size - first);
    return rings->scratch;
}

static size_t offset_of_stamp(const struct perf_event_header *record) {
    return record->type == PERF_RECORD_SAMPLE ? sizeof *record
                                              : record->size - sizeof(struct record_stamp);
}

static void peek(const struct rings *rings, struct ring *ring) {
    uint64_t tail = ring->page->data_tail;
    ring->time = UINT64_MAX;
    if (tail < ring->head) {
        const struct perf_event_header *record = bytes_at(rings, ring, tail, sizeof *record);
        uint64_t place = tail + offset_of_stamp(record) + offsetof(struct record_stamp, time);
        ring->time = *(const uint64_t *)bytes_at(rings, ring, place, sizeof ring->time);
    }
}

/* Returns the ring with the earliest record, or NULL once all have reached their goals. */
static struct ring *earliest(const struct rings *rings) {
    struct ring *first = NULL;
    bool is_done = true;
    FOR_EACH (ring, rings->all) {
        first = !first || ring->time < first->time ? ring : first;
        is_done &= ring->page->data_tail >= ring->goal;
    }
    return is_done ? NULL : first;
}

/* A sample needs the record of its library, which another CPU may have written. So the heads are
 * read twice: whatever led to a record of the first reading is within the second. The acquire pairs
 * with the kernel's publishing of a head, and the release with its check for room. */
void rings_drain(struct rings *rings, rings_reader *read_record, void *context) {
    FOR_EACH (ring, rings->all) {
        ring->goal = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    }
    FOR_EACH (ring, rings->all) {
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        peek(rings, ring);
    }
    for (struct ring *ring; (ring = earliest(rings));) {
        uint64_t tail = ring->page->data_tail;
        const struct perf_event_header *record = bytes_at(rings, ring, tail, sizeof *record);
        size_t size = record->size;
        record = bytes_at(rings, ring, tail, size);
        read_record(context, record,
                    (const void *)((const char *)record + offset_of_stamp(record)));
        __atomic_store_n(&ring->page->data_tail, tail + size, __ATOMIC_RELEASE);
        peek(rings, ring);
    }
}
