#include "supervise/archive.h"

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/pprof_writer.h"
#include "formats/read.h"
#include "support/error.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* All of an archive's processes count as one run, so their lineages share this id. */
#define ARCHIVE_RUN_ID 1

struct archived_process {
    uint64_t id;
    struct dump_series series;
};

bool archive_open(struct archive *archive, const char *out, const struct debug_search *search) {
    *archive = (struct archive){.keep = DUMP_FILES_KEEP_ALL,
                                .symbolizer = {.search = search, .skips_runtimes = true},
                                .opened = clock_calendar()};
    out = out ? out : DUMP_FILES_DEFAULT;
    if (!dump_files_resolve(archive->latest, out)) {
        return FAIL("%s: profiles need a regular file or a directory, with a name of usual length",
                    out);
    }
    int error = system_make_directories_above(archive->latest);
    const char *directory =
        temp_copy_bytes(archive->latest, (size_t)text_directory_length(archive->latest));
    error = access(directory, W_OK) == 0 ? 0 : error ? error : -errno;
    return error == 0 || FAIL("%s: cannot write: %s", archive->latest, strerror(-error));
}

void archive_close(struct archive *archive) {
    FOR_EACH (process, archive->processes) {
        free(process->series.kept);
    }
    free(archive->processes.items);
    free(archive->best.items);
    symbolizer_close(&archive->symbolizer);
}

static struct archived_process *find_process(struct archive *archive, uint64_t id, uint32_t pid) {
    FOR_EACH (process, archive->processes) {
        if (process->id == id) {
            return process;
        }
    }
    VECTOR_PUSH(archive->processes, {id, {archive->latest, pid, archive->keep}});
    return &archive->processes.items[archive->processes.count - 1];
}

static bool write_numbered(struct archive *archive, const struct ledger_copy *copy, uint64_t id,
                           const byte_vector *file, char *path) {
    struct archived_process *process = find_process(archive, id, copy->summary.identity.pid);
    struct dump_series *series = &process->series;
    if (series->keep != DUMP_FILES_KEEP_ALL && series->written < series->keep) {
        size_t capacity = 0;
        series->kept =
            memory_grow(series->kept, &capacity, series->written + 1, sizeof *series->kept);
    }
    int error = dump_files_add(series, (struct dump_contents){file->items, file->count}, path);
    if (!copy->is_written) {
        free(series->kept);
        *process = archive->processes.items[--archive->processes.count];
    }
    return error == 0 || FAIL("%s: cannot write: %s", path, strerror(-error));
}

bool archive_add(struct archive *archive, const struct ledger_copy *copy,
                 const struct profile *profile) {
    const struct ledger_identity *identity = &copy->summary.identity;
    uint64_t id = hash_combine(hash_word(identity->started), identity->pid);
    byte_vector file = {0};
    char path[PATH_MAX] = "";
    bool packed = pprof_write(profile, &file);
    bool written = packed && (archive->keep == 0 || write_numbered(archive, copy, id, &file, path));
    archive->added += written;
    struct claim claim =
        claim_make(false, copy->totals.allocated_bytes, (struct lineage){{id, ARCHIVE_RUN_ID}});
    if (packed && claim_beats(&claim, &archive->best_claim)) {
        byte_vector former = archive->best;
        archive->best = file;
        archive->best_claim = claim;
        snprintf(archive->best_numbered, sizeof archive->best_numbered, "%s", written ? path : "");
        file = former;
    }
    free(file.items);
    return written;
}

static bool has_better_holder(const struct archive *archive) {
    struct claim holder;
    bool is_better =
        claim_read(&holder, archive->latest) &&
        (holder.asked_for || holder.allocated_bytes > archive->best_claim.allocated_bytes);
    struct profile *profile = is_better ? read_profile(archive->latest) : NULL;
    bool is_ours =
        profile && profile_number_fact(profile, FACT_STARTED) >= (int64_t)archive->opened;
    profile_free(profile);
    return is_ours;
}

static bool add_lines_to(struct archive *archive, const char *path) {
    struct profile *profile = read_profile(path);
    if (profile) {
        symbolizer_run(&archive->symbolizer, profile);
    }
    bool written = profile && pprof_write_file(profile, path);
    profile_free(profile);
    return written;
}

bool archive_add_lines(struct archive *archive) {
    capture_use_downloads(&archive->symbolizer, &archive->downloads_seen);
    return (!archive->has_published || add_lines_to(archive, archive->latest)) &&
           (!*archive->best_numbered || add_lines_to(archive, archive->best_numbered));
}

bool archive_publish(struct archive *archive) {
    bool has_holder = has_better_holder(archive);
    bool written =
        has_holder || archive->best.count == 0 || file_write(archive->latest, &archive->best);
    archive->has_published |= has_holder || (written && archive->best.count > 0);
    archive->has_library_dump = has_holder;
    return written;
}
