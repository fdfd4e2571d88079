#include "cli/output.h"

#include "dump/dump_files.h"
#include "formats/pprof_writer.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *output_path(const struct request *request, const char *usual) {
    const char *path = options_value(request, OPTION_OUTPUT);
    return path ? path : isatty(STDOUT_FILENO) ? usual : "-";
}

bool output_is_directory(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_same_file(const char *one, const char *other) {
    struct stat first;
    struct stat second;
    return other && stat(one, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool output_spares_inputs(const struct request *request, const char *path) {
    bool clash = is_same_file(path, options_value(request, OPTION_BASE)) ||
                 (request->operands.count == 0 && is_same_file(path, DUMP_FILES_DEFAULT));
    FOR_EACH (input, request->operands) {
        clash |= is_same_file(path, *input);
    }
    FOR_EACH (input, request->values[OPTION_SUPPRESSIONS]) {
        clash |= is_same_file(path, *input);
    }
    return !clash ||
           FAIL("%s: is an input, and would be overwritten. Name another file with -o.", path);
}

bool output_write_profile(const struct profile *profile, const char *path) {
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO)) {
        return FAIL("a profile is not text. Name a file with -o.");
    }
    return pprof_write_file(profile, path);
}

void output_announce(const char *path) {
    if (strcmp(path, "-") != 0 && isatty(STDERR_FILENO)) {
        error_warn("wrote %s", path);
    }
}
