#include "target/capture.h"

#include "formats/read.h"
#include "profile/builder.h"
#include "profile/names.h"
#include "support/error.h"

static struct profile_facts facts_of(const struct ledger_copy *copy,
                                     const struct occasion *occasion) {
    const struct ledger_identity *identity = &copy->summary.identity;
    uint64_t end = copy->summary.latest_sample;
    /* A process that was killed is dated by its latest sample. In a container with a clock of its
     * own, our time may even be before its start. */
    end = copy->is_written && clock_monotonic() > end ? clock_monotonic() : end;
    uint64_t uptime = end > identity->clock_origin ? end - identity->clock_origin : 0;
    return (struct profile_facts){
        .reason = copy->is_written           ? occasion->reason
                  : copy->summary.has_exited ? "exit"
                                             : "killed",
        .warning = copy->is_partial
                       ? "part of the profile is missing: the state file could not grow"
                       : NULL,
        .time = copy->is_written ? clock_calendar() : identity->started + uptime,
        .uptime = uptime,
        .own_bytes = copy->mapped_bytes};
}

struct collector {
    ProtobufCBuffer buffer;
    byte_vector *bytes;
};

static void collect(ProtobufCBuffer *buffer, size_t size, const uint8_t *data) {
    byte_vector *bytes = ((struct collector *)buffer)->bytes;
    if (size > 0) {
        VECTOR_EXTEND(*bytes, bytes->count + size);
        memcpy(bytes->items + bytes->count - size, data, size);
    }
}

static bool pack(const struct ledger_copy *copy, struct profile_facts *facts,
                 const struct names_view *view, byte_vector *bytes) {
    struct arena arena = {0};
    struct snapshot snapshot;
    bool packed = false;
    if (snapshot_take(&snapshot, &copy->ledger, &arena) == 0) {
        facts->unnamed_modules = names_resolve(&snapshot, view);
        packed = builder_build(&snapshot, facts, &(struct collector){{collect}, bytes}.buffer);
    }
    arena_release(&arena);
    return packed || FAIL("out of memory");
}

struct profile *capture_profile(const struct ledger_copy *copy, const struct occasion *occasion,
                                struct symbolizer *symbolizer) {
    struct profile_facts facts = facts_of(copy, occasion);
    const struct debug_search *usual = symbolizer->search;
    struct debug_search search = *usual;
    struct names_view view = {search.sysroot ? search.sysroot : "", NULL};
    struct proc_status status;
    if (occasion->pid != 0 && proc_read_status(occasion->pid, &status) && status.mapped_bytes > 0) {
        facts.resident_bytes = status.resident_bytes;
        view.directory = names_format("/proc/%d", occasion->pid);
        search.sysroot = view.root =
            search.sysroot ? search.sysroot : names_format("%s/root", view.directory);
    }
    byte_vector bytes = {0};
    if (!pack(copy, &facts, &view, &bytes)) {
        return NULL;
    }
    struct profile *profile =
        read_profile_from(&bytes, names_format("process %u", copy->summary.identity.pid));
    if (profile) {
        symbolizer->search = &search;
        symbolizer_run(symbolizer, profile);
        symbolizer->search = usual;
    }
    return profile;
}
