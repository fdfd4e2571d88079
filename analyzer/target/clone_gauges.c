#include "target/clone_gauges.h"

#include "base/text.h"
#include "support/temp.h"
#include "target/clone_call.h"
#include "target/link_map.h"
#include "target/tracee.h"

#include <fcntl.h>
#include <unistd.h>

struct asking {
    enum gauge_source source;
    uint64_t function; /* 0 if the allocator is no source */
    struct clone_caller caller;
};

/* What the function's arguments point to. */
struct question {
    uint64_t value, size;
    char name[64];
};

static struct asking find_in(int memory, const struct loaded_object *object) {
    for (enum gauge_source source = 0; source < GAUGE_SOURCES; source++) {
        uint64_t function = link_map_find_symbol(memory, object, gauge_sources_function(source));
        if (function != 0) {
            return (struct asking){source, function};
        }
    }
    return (struct asking){0};
}

/* An allocator that is loaded behind another serves nothing, so only the first one counts. */
static struct asking find_function(pid_t thread) {
    struct asking asking = {0};
    int memory = open(temp_format("/proc/%d/mem", thread), O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        return asking;
    }
    loaded_object_vector objects = link_map_read(thread, memory);
    FOR_EACH (object, objects) {
        if (!text_after_prefix(text_base_name(object->path), "libheapprof") &&
            link_map_find_symbol(memory, object, "malloc")) {
            asking = find_in(memory, object);
            break;
        }
    }
    free(objects.items);
    close(memory);
    return asking;
}

bool clone_gauges_can_be_had(pid_t thread) {
    return find_function(thread).function != 0;
}

/* tcmalloc's function takes only the first two of mallctl's arguments, and returns 0 on failure. */
static uint64_t query(void *context, const char *name, bool is_written) {
    struct asking *asking = context;
    struct clone_caller *caller = &asking->caller;
    struct question question = {.size = sizeof question.value};
    text_format(question.name, sizeof question.name, "%s", name);
    uint64_t value = caller->scratch + offsetof(struct question, value);
    const uint64_t arguments[CLONE_CALL_ARGUMENTS] = {
        caller->scratch + offsetof(struct question, name), value,
        caller->scratch + offsetof(struct question, size), is_written ? value : 0,
        is_written ? question.size : 0};
    uint64_t result;
    bool is_answered = !caller->has_failed &&
                       tracee_poke(caller->pid, caller->scratch, &question, sizeof question) &&
                       clone_call(caller, asking->function, arguments, &result) &&
                       ((uint32_t)result == 0) == (asking->source == GAUGE_SOURCE_JEMALLOC) &&
                       tracee_peek(caller->pid, value, &question.value, sizeof question.value);
    return is_answered ? question.value : GAUGE_ABSENT;
}

void clone_gauges_read(const struct clone *clone, struct still *still) {
    /* The process may have gone on to another program since it was first looked at. */
    struct asking asking = find_function(clone->pid);
    if (asking.function == 0) {
        return;
    }
    asking.caller = clone_call_begin(clone, still);
    uint64_t bytes[GAUGE_COUNT];
    if (gauge_sources_read(asking.source, query, &asking, bytes) && !asking.caller.has_failed) {
        still->gauges = gauges_make(bytes, 0);
    }
    still->was_allocator_busy = asking.caller.would_wait;
}
