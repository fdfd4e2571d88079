#include "base/text.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "supervise/archive.h"
#include "target/bypass.h"
#include "target/state_directory.h"

struct recovery {
    struct archive archive;
    size_t failures;
};

static bool add_to_archive(struct archive *archive, const struct ledger_copy *copy, pid_t pid) {
    struct profile *profile = capture_profile(copy, DUMP_COMMAND, pid, &archive->symbolizer);
    bool added = profile && archive_add(archive, copy, profile);
    profile_free(profile);
    return added;
}

static void recover(const char *path, void *context) {
    struct recovery *recovery = context;
    struct ledger_copy copy = {0};
    pid_t writer = proc_find_writer(path);
    bool copied = ledger_copy_from_file(&copy, path, true, writer != 0);
    if (!copied || !add_to_archive(&recovery->archive, &copy, writer)) {
        error_warn("%s: %s", path, error_text());
        recovery->failures++;
    }
    ledger_copy_free(&copy);
}

static bool dump_directory(const char *directory, const char *out,
                           const struct debug_search *search) {
    struct recovery recovery = {0};
    struct archive *archive = &recovery.archive;
    bool done = archive_open(archive, out, search) &&
                state_directory_visit(directory, recover, &recovery) &&
                (archive->added + recovery.failures > 0 ||
                 FAIL("%s: has no state files. A process that exits normally removes its own.",
                      directory)) &&
                archive_publish(archive);
    if (done && archive->added > 1) {
        error_warn("wrote %zu numbered profiles. %s is of the process that allocated most.",
                   archive->added, archive->latest);
    } else if (done && archive->added == 1) {
        error_warn("wrote %s", archive->latest);
    }
    archive_close(archive);
    return done && (recovery.failures == 0 ||
                    FAIL("%zu of the state files could not be read", recovery.failures));
}

static bool write_one(const struct ledger_copy *copy, pid_t pid, const char *out,
                      const struct debug_search *search) {
    struct archive archive = {.symbolizer = {.search = search, .skips_runtimes = true}};
    bool done;
    if (out && !output_is_directory(out) && *text_base_name(out)) {
        struct profile *profile = capture_profile(copy, DUMP_COMMAND, pid, &archive.symbolizer);
        done = profile && output_write_profile(profile, out);
        profile_free(profile);
    } else {
        done = archive_open(&archive, out, search) && add_to_archive(&archive, copy, pid) &&
               archive_publish(&archive);
        out = archive.latest;
    }
    if (done) {
        output_announce(out);
    }
    archive_close(&archive);
    return done;
}

static bool dump_process(pid_t given, struct ledger_copy *copy, const char *out,
                         const struct debug_search *search) {
    pid_t pid = proc_look_through_run(given);
    if (pid != given) {
        error_warn("process %d is heapprof run, and its program is process %d", given, pid);
    }
    if (proc_copy_ledger(pid, true, copy) != PROC_COPIED) {
        return false;
    }
    const char *why_empty = bypass_explain_emptiness(pid, copy);
    if (why_empty) {
        error_warn("%s", why_empty);
    }
    return write_one(copy, pid, out, search);
}

static enum status run(const struct request *request) {
    const char *source = request->operands.items[0];
    const char *out = options_value(request, OPTION_OUTPUT);
    struct debug_search search;
    struct ledger_copy copy = {0};
    pid_t pid;
    bool done = inputs_debug_search(request, &search) &&
                (!out || output_is_directory(source) || output_spares_inputs(request, out));
    if (proc_parse_pid(source, &pid)) {
        done = done && dump_process(pid, &copy, out, &search);
    } else if (output_is_directory(source)) {
        done = done && dump_directory(source, out, &search);
    } else {
        pid = proc_find_writer(source);
        done = done && (ledger_copy_from_file(&copy, source, true, pid != 0) || FAIL_IN(source)) &&
               write_one(&copy, pid, out, &search);
    }
    ledger_copy_free(&copy);
    return done ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_DUMP = {
    .name = "dump",
    .operands = "PID|STATE",
    .summary = "the profile of a running process, or of one that was killed",
    .details =
        "Reads a running process's profile with no signal and no pause. "
        "Or recovers a dead one's from the state file, or a directory of them, "
        "that HEAPPROF_STATE_DIR kept. "
        "Without -o it writes heap.pb.gz and a numbered copy, and with -o - to standard output.",
    .example = "-o killed.pb.gz state/",
    .options = WITH(OUTPUT) | WITH_SYMBOLS,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
