#include "supervise/archive.h"

#include "base/system.h"
#include "base/text.h"
#include "cli/output.h"
#include "formats/pprof_writer.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

struct archived_process {
    uint32_t pid;
    uint64_t started;
    uint32_t last_number;
    VECTOR(uint32_t) kept;
};

bool archive_open(struct archive *archive, const char *out, const struct debug_search *search) {
    *archive = (struct archive){.keep = UINT64_MAX,
                                .symbolizer = {.search = search, .skips_runtimes = true}};
    out = out ? out : DUMP_PATH_DEFAULT;
    if (!dump_path_resolve(archive->latest, out)) {
        return FAIL("%s: profiles need a regular file or a directory, with a name of usual length",
                    out);
    }
    int error = system_make_directories_above(archive->latest);
    const char *directory = names_of_bytes(
        archive->latest, (size_t)(text_base_name(archive->latest) - archive->latest));
    error = access(directory, W_OK) == 0 ? 0 : error ? error : -errno;
    return error == 0 || FAIL("%s: cannot write: %s", archive->latest, strerror(-error));
}

void archive_close(struct archive *archive) {
    FOR_EACH (process, archive->processes) {
        free(process->kept.items);
    }
    free(archive->processes.items);
    free(archive->best.items);
    symbolizer_close(&archive->symbolizer);
}

static struct archived_process *process_of(struct archive *archive,
                                           const struct ledger_identity *identity) {
    FOR_EACH (process, archive->processes) {
        if (process->pid == identity->pid && process->started == identity->started) {
            return process;
        }
    }
    VECTOR_PUSH(archive->processes, {.pid = identity->pid, .started = identity->started});
    return &archive->processes.items[archive->processes.count - 1];
}

static bool write_numbered(struct archive *archive, struct archived_process *process,
                           const byte_vector *file) {
    char path[PATH_MAX];
    char hidden[PATH_MAX + 32];
    snprintf(hidden, sizeof hidden, "%s.%d.tmp", archive->latest, getpid());
    if (!output_write_bytes(file, hidden)) {
        return false;
    }
    int error;
    do {
        dump_path_numbered(path, archive->latest, process->pid, ++process->last_number);
    } while ((error = system_rename_to_new(hidden, path)) == -EEXIST);
    if (error < 0) {
        unlink(hidden);
        return FAIL("%s: cannot write: %s", path, strerror(-error));
    }
    VECTOR_PUSH(process->kept, process->last_number);
    archive->files++;
    if (process->kept.count > archive->keep) {
        dump_path_numbered(path, archive->latest, process->pid, process->kept.items[0]);
        unlink(path);
        archive->files--;
        memmove(process->kept.items, process->kept.items + 1,
                --process->kept.count * sizeof *process->kept.items);
    }
    return true;
}

bool archive_add(struct archive *archive, const struct ledger_copy *copy,
                 const struct occasion *occasion) {
    struct profile *profile = capture_profile(copy, occasion, &archive->symbolizer);
    byte_vector file = {0};
    bool packed = profile && pprof_write(profile, &file);
    bool written =
        packed && write_numbered(archive, process_of(archive, &copy->summary.identity), &file);
    if (packed && copy->totals.allocated_bytes >= archive->best_bytes) {
        byte_vector former = archive->best;
        archive->best = file;
        archive->best_bytes = copy->totals.allocated_bytes;
        file = former;
    }
    free(file.items);
    profile_free(profile);
    return written;
}

bool archive_publish(const struct archive *archive) {
    return archive->best.count == 0 || output_write_bytes(&archive->best, archive->latest);
}

static int is_state_file(const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.');
    return text_after_prefix(entry->d_name, LEDGER_FILE_PREFIX) &&
           strcmp(suffix, LEDGER_FILE_SUFFIX) == 0;
}

bool archive_visit_states(const char *directory, void (*visit)(const char *path, void *context),
                          void *context) {
    struct dirent **entries;
    int count = scandir(directory, &entries, is_state_file, versionsort);
    if (count < 0) {
        return FAIL("%s: %s", directory, strerror(errno));
    }
    for (int i = 0; i < count; i++) {
        visit(names_format("%s/%s", directory, entries[i]->d_name), context);
        free(entries[i]);
    }
    free(entries);
    return true;
}
