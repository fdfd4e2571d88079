#include "formats/read.h"

#include "base/clock.h"
#include "formats/folded.h"
#include "formats/gzip.h"
#include "formats/pprof_reader.h"
#include "formats/text_dump.h"
#include "formats/text_profile.h"
#include "support/error.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* These are the kinds of file that people give in mistake for a profile. */
static const struct {
    const char *beginning;
    const char *what;
} MISTAKES[] = {
    {"\177ELF", "a program, not a profile. Profiles name their program, so leave it out"},
    {"--- symbol",
     "the output of jeprof --raw or pprof --raw. Give the dump that it was made from"},
    {"\x28\xb5\x2f\xfd", "zstd data, perhaps heaptrack's. heaptrack_print -F writes folded stacks"},
    {"<!", "an HTML page, not a profile"},
    {"<html", "an HTML page, not a profile"},
    {"<?xml", "an XML or SVG file, not a profile"},
};

static bool parse(struct profile *profile, byte_vector *bytes) {
    if (gzip_is_present(bytes) && !gzip_inflate(bytes, &profile->gzip_extra, profile->title)) {
        return false;
    }
    if (bytes->count == 0) {
        return FAIL("is empty");
    }
    for (size_t i = 0; i < COUNT_OF(MISTAKES); i++) {
        size_t length = strlen(MISTAKES[i].beginning);
        if (bytes->count >= length && memcmp(bytes->items, MISTAKES[i].beginning, length) == 0) {
            return FAIL("is %s", MISTAKES[i].what);
        }
    }
    if (!text_file_looks_like_one(bytes)) {
        return pprof_read(profile, bytes);
    }
    struct text_file file;
    return text_file_open(&file, bytes) &&
           (text_dump_is_next(&file) ? text_profile_read : folded_read)(profile, &file);
}

/* Returns 0 if the date cannot be had. */
static int64_t date_of_file(const char *path) {
    struct stat status;
    int result = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(path, &status);
    return result == 0 ? (int64_t)clock_nanoseconds(status.st_mtim) : 0;
}

struct profile *read_profile_from(byte_vector *bytes, const char *title) {
    struct profile *profile = profile_create(title);
    bool valid = parse(profile, bytes) || FAIL_IN(title);
    free(bytes->items);
    if (!valid) {
        profile_free(profile);
    }
    return valid ? profile : NULL;
}

struct profile *read_profile(const char *path) {
    byte_vector bytes = {0};
    if (!file_read(path, &bytes)) {
        free(bytes.items);
        (void)FAIL_IN(file_title(path));
        return NULL;
    }
    struct profile *profile = read_profile_from(&bytes, file_title(path));
    if (profile && profile->is_from_text) {
        profile->header.time = date_of_file(path);
    }
    return profile;
}
