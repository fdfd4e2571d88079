#include "supervise/archive.h"

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/pprof_writer.h"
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
                                .symbolizer = {.search = search, .skips_runtimes = true}};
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

static struct dump_series *series_of(struct archive *archive, uint64_t id, uint32_t pid) {
    FOR_EACH (process, archive->processes) {
        if (process->id == id) {
            return &process->series;
        }
    }
    VECTOR_PUSH(archive->processes, {id, {archive->latest, pid, archive->keep}});
    return &archive->processes.items[archive->processes.count - 1].series;
}

static bool write_numbered(struct dump_series *series, const byte_vector *file) {
    if (series->keep != DUMP_FILES_KEEP_ALL && series->written < series->keep) {
        size_t capacity = 0;
        series->kept =
            memory_grow(series->kept, &capacity, series->written + 1, sizeof *series->kept);
    }
    char path[PATH_MAX];
    int error = dump_files_add(series, (struct dump_contents){file->items, file->count}, path);
    return error == 0 || FAIL("%s: cannot write: %s", path, strerror(-error));
}

bool archive_add(struct archive *archive, const struct ledger_copy *copy, enum dump_reason reason,
                 pid_t pid) {
    const struct ledger_identity *identity = &copy->summary.identity;
    uint64_t id = hash_combine(hash_word(identity->started), identity->pid);
    struct profile *profile = capture_profile(copy, reason, pid, &archive->symbolizer);
    byte_vector file = {0};
    bool packed = profile && pprof_write(profile, &file);
    bool written = packed && (archive->keep == 0 ||
                              write_numbered(series_of(archive, id, identity->pid), &file));
    archive->added += written;
    struct claim claim =
        claim_make(false, copy->totals.allocated_bytes, (struct lineage){{id, ARCHIVE_RUN_ID}});
    if (packed && claim_beats(&claim, &archive->best_claim)) {
        byte_vector former = archive->best;
        archive->best = file;
        archive->best_claim = claim;
        file = former;
    }
    free(file.items);
    profile_free(profile);
    return written;
}

bool archive_publish(const struct archive *archive) {
    return archive->best.count == 0 || file_write(archive->latest, &archive->best);
}
