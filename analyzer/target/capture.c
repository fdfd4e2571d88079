#include "target/capture.h"

#include "base/system.h"
#include "model/parts.h"
#include "profile/builder.h"
#include "support/error.h"
#include "support/format.h"
#include "symbols/download.h"
#include "target/bypass.h"

#include <math.h>
#include <string.h>

static const char *describe_earlier_blocks(const struct ledger_copy *copy) {
    double earlier = (double)copy->summary.attachment.earlier_heap;
    return temp_format("blocks from before the attachment are not in the profile. They took up to "
                       "%s then, which is %s of the heap if they are all still there.",
                       format_bytes(earlier),
                       format_share(earlier, fmax(1, earlier + (double)copy->totals.live_bytes)));
}

static struct profile_facts facts_of(const struct ledger_copy *copy, enum dump_reason reason) {
    const struct ledger_identity *identity = &copy->summary.identity;
    uint64_t uptime =
        copy->taken > identity->clock_origin ? copy->taken - identity->clock_origin : 0;
    const char *unfiled =
        "part of the profile is missing: the state file or the shared memory could not grow";
    const char *stranger = "the process has a malloc that heapprof does not know. If that has its "
                           "own ways to free blocks, some may wrongly show as live.";
    return (struct profile_facts){
        .reason = copy->is_written           ? reason
                  : copy->summary.has_exited ? DUMP_EXIT
                                             : DUMP_KILLED,
        .warnings = {copy->summary.has_unfiled_part ? unfiled : NULL,
                     copy->summary.attachment.has_unknown_allocator ? stranger : NULL,
                     copy->summary.is_attached ? describe_earlier_blocks(copy) : NULL},
        .time = copy->is_written ? clock_calendar() : identity->started + uptime,
        .uptime = uptime,
        .resident = copy->resident,
        .own_bytes = copy->mapped_bytes};
}

static struct profile *build(const struct ledger_copy *copy, const struct profile_facts *facts,
                             const struct names_view *view) {
    struct profile *profile = profile_create(temp_format("process %u", copy->summary.identity.pid));
    struct profile_filler filler = parts_filler(profile);
    struct arena arena = {0};
    struct snapshot snapshot;
    bool built = snapshot_take(&snapshot, &copy->ledger, copy->taken, &arena) == 0 &&
                 builder_build(&snapshot, view, facts, &filler.sink);
    arena_release(&arena);
    if (!built) {
        error_record("out of memory");
        profile_free(profile);
    }
    return built ? profile : NULL;
}

/* A daemon that changes its root leaves its files outside, where we can see them as it did. */
const char *capture_root_of_files(const char *directory) {
    char root[PATH_MAX];
    char program[PATH_MAX];
    system_read_link(temp_format("%s/root", directory), root, sizeof root);
    system_read_link(temp_format("%s/exe", directory), program, sizeof program);
    bool is_inside =
        strcmp(root, "/") == 0 ||
        (*root && strncmp(program, root, strlen(root)) == 0 && program[strlen(root)] == '/');
    return is_inside ? temp_format("%s/root", directory) : "";
}

struct profile *capture_profile(const struct ledger_copy *copy, enum dump_reason reason, pid_t pid,
                                struct symbolizer *symbolizer) {
    struct profile_facts facts = facts_of(copy, reason);
    const char *root = symbolizer->search->sysroot;
    struct names_view view = {root ? root : "", NULL};
    struct proc_status status;
    if (pid != 0 && proc_read_status(pid, &status) && status.mapped_bytes > 0) {
        facts.resident = status.resident;
        facts.resident.time = facts.uptime / CLOCK_MILLISECOND;
        facts.warnings[1] =
            facts.warnings[1] ? facts.warnings[1] : bypass_explain_emptiness(pid, copy);
        view.directory = temp_format("/proc/%d", pid);
        root = view.root = root ? root : capture_root_of_files(view.directory);
    }
    struct profile *profile = build(copy, &facts, &view);
    if (profile) {
        symbolizer_run_under(symbolizer, profile, root);
    }
    return profile;
}

void capture_use_downloads(struct symbolizer *symbolizer, size_t *downloads_seen) {
    size_t count = download_count();
    if (count != *downloads_seen) {
        struct symbolizer fresh = {symbolizer->search, symbolizer->skips_runtimes};
        symbolizer_close(symbolizer);
        *symbolizer = fresh;
        *downloads_seen = count;
    }
}
