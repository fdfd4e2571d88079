#include "cli/output.h"

#include "dump/dump_files.h"
#include "formats/pprof_writer.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *title_of(const char *path) {
    return strcmp(path, "-") == 0 ? "standard output" : path;
}

const char *output_path(const struct request *request, const char *usual) {
    const char *path = options_value(request, OPTION_OUTPUT);
    return path ? path : isatty(STDOUT_FILENO) ? usual : "-";
}

static bool is_same_file(const char *one, const char *other) {
    struct stat first;
    struct stat second;
    return other && stat(one, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool output_spares_inputs(const struct request *request, const char *path) {
    bool clash = is_same_file(path, options_value(request, OPTION_BASE)) ||
                 (request->operands.count == 0 && is_same_file(path, DUMP_PATH_DEFAULT));
    FOR_EACH (input, request->operands) {
        clash |= is_same_file(path, *input);
    }
    return !clash ||
           FAIL("%s: is an input, and would be overwritten. Name another file with -o.", path);
}

bool output_begin(struct draft *draft, const char *path) {
    return file_begin(draft, path) || FAIL_IN(title_of(path));
}

bool output_finish(struct draft *draft, const char *path) {
    return file_finish(draft) || FAIL_IN(title_of(path));
}

bool output_write_bytes(const byte_vector *bytes, const char *path) {
    struct draft draft;
    if (!output_begin(&draft, path)) {
        return false;
    }
    fwrite(bytes->items, 1, bytes->count, draft.stream);
    return output_finish(&draft, path);
}

bool output_write_profile(const struct profile *profile, const char *path) {
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO)) {
        return FAIL("a profile is not text. Name a file with -o.");
    }
    byte_vector bytes = {0};
    bool written = (pprof_write(profile, &bytes) || FAIL_IN(title_of(path))) &&
                   output_write_bytes(&bytes, path);
    free(bytes.items);
    return written;
}

void output_announce(const char *path) {
    if (strcmp(path, "-") != 0 && isatty(STDERR_FILENO)) {
        error_warn("wrote %s", path);
    }
}
