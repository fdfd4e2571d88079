#include "cpu/events.h"

#include "cpu/event_refusal.h"
#include "stacks/cpu_state.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* This is the most that a record can hold. The kernel copies only as much as the stack has. */
#define STACK_COPY 65528
#define USUAL_RING ((size_t)1 << 20)
#define LARGE_RING ((size_t)8 << 20)
#define MOST_HZ_FOR_USUAL_RING 200
/* So many descriptors are left for files, and for a server's connections. */
#define SPARE_DESCRIPTORS 400
/* This is PERF_FORMAT_LOST, which older headers lack. */
#define READ_DROPPED (1U << 4)

struct opened_event {
    int descriptor;
    size_t origin;
};

/* Returns 0 or an errno. */
static int try_on_ourselves(const struct events *events) {
    struct perf_event_attr attributes = events->attributes;
    attributes.disabled = true;
    int descriptor = rings_open_event(&attributes, 0, events->rings.all.items[0].cpu);
    return descriptor < 0 ? errno : (close(descriptor), 0);
}

bool events_open(struct events *events, const struct event_kind *kind, unsigned hz,
                 bool may_hasten) {
    *events = (struct events){kind, .may_hasten = may_hasten};
    /* Asking other software events for their period makes each of them a sample. */
    events->attributes = (struct perf_event_attr){
        kind->type,
        sizeof events->attributes,
        kind->config,
        .sample_period = event_kind_period(kind, hz),
        .sample_type = RINGS_STAMP_TYPES | (kind == EVENT_CLOCK ? PERF_SAMPLE_PERIOD : 0) |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .read_format = READ_DROPPED,
        .sample_regs_user = CPU_PERF_MASK,
        .sample_stack_user = STACK_COPY,
        .inherit = true,
        .exclude_hv = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .task = true,
        .sample_id_all = true};
    if (!event_refusal_check_filter()) {
        return false;
    }
    bool is_slow = kind == EVENT_CLOCK && hz <= MOST_HZ_FOR_USUAL_RING && !may_hasten;
    int error = rings_open(&events->rings, is_slow ? USUAL_RING : LARGE_RING);
    if (error != 0) {
        return event_refusal_record(kind, error);
    }
    if ((error = try_on_ourselves(events)) == EINVAL) {
        events->attributes.read_format = 0;
        error = try_on_ourselves(events);
    }
    if (error == EACCES) {
        events->attributes.exclude_kernel = true;
        error = try_on_ourselves(events);
    }
    return error == 0 || event_refusal_record(kind, error);
}

void events_close(struct events *events) {
    FOR_EACH (event, events->opened) {
        close(event->descriptor);
    }
    FOR_EACH (guard, events->guards) {
        close(*guard);
    }
    rings_close(&events->rings);
    keyed_free(&events->ids);
    free(events->opened.items);
    free(events->origins.items);
    free(events->guards.items);
    *events = (struct events){0};
}

static int add_origin(struct events *events, const struct perf_event_attr *attributes, pid_t thread,
                      rlim_t most_descriptors) {
    VECTOR_PUSH(events->origins, {thread, attributes->sample_period});
    FOR_EACH (ring, events->rings.all) {
        int descriptor = rings_open_event(attributes, thread, ring->cpu);
        if (descriptor < 0) {
            return errno;
        }
        uint64_t id = 0;
        ioctl(descriptor, PERF_EVENT_IOC_ID, &id);
        keyed_add(&events->ids, &id, sizeof id);
        VECTOR_PUSH(events->opened, {descriptor, events->origins.count - 1});
        if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0) {
            return errno;
        }
        if ((rlim_t)descriptor > most_descriptors) {
            return EMFILE;
        }
    }
    return 0;
}

int events_follow(struct events *events, pid_t thread) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    /* If a child had all of a thread's events, the kernel could swap the two sets. The originals
     * would then end with the child, and their period could no longer be changed. */
    struct perf_event_attr idle = rings_idle_event();
    int guard = events->may_hasten ? rings_open_event(&idle, thread, -1) : -1;
    if (guard >= 0) {
        VECTOR_PUSH(events->guards, guard);
    }
    rlim_t spare = limit.rlim_max / 2 < SPARE_DESCRIPTORS ? limit.rlim_max / 2 : SPARE_DESCRIPTORS;
    return add_origin(events, &events->attributes, thread, limit.rlim_max - spare);
}

int events_follow_children(struct events *events) {
    struct perf_event_attr attributes = events->attributes;
    attributes.disabled = attributes.enable_on_exec = true;
    return add_origin(events, &attributes, 0, RLIM_INFINITY);
}

struct event_origin *events_origin(const struct events *events, uint64_t id) {
    uint32_t number = keyed_find(&events->ids, &id, sizeof id);
    return number < events->opened.count
               ? &events->origins.items[events->opened.items[number].origin]
               : NULL;
}

void events_hasten(struct events *events, uint64_t period) {
    FOR_EACH (event, events->opened) {
        const struct event_origin *origin = &events->origins.items[event->origin];
        if (origin->has_descendants && origin->period != period) {
            ioctl(event->descriptor, PERF_EVENT_IOC_PERIOD, &period);
        }
    }
    FOR_EACH (origin, events->origins) {
        origin->period = origin->has_descendants ? period : origin->period;
    }
}

struct event_totals events_stop(struct events *events) {
    struct event_totals totals = {0};
    FOR_EACH (event, events->opened) {
        struct event_totals own = {0};
        ioctl(event->descriptor, PERF_EVENT_IOC_DISABLE, 0);
        if (read(event->descriptor, &own, sizeof own) > 0) {
            totals.count += own.count;
            totals.dropped += own.dropped;
        }
    }
    return totals;
}
