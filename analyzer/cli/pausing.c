#include "cli/pausing.h"

#include "base/text.h"
#include "cli/inputs.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool check_output(const struct request *request, const char *out) {
    const char *directory = temp_format("%.*s.", text_directory_length(out), out);
    return (strcmp(out, "-") != 0 ||
            FAIL("%s prints its findings, so -o needs a file", request->verb->name)) &&
           (access(out, W_OK) == 0 || access(directory, W_OK) == 0 ||
            FAIL("%s: cannot write: %s", out, strerror(errno)));
}

bool pausing_check_options(const struct request *request, const char *out,
                           struct still_limits *limits) {
    struct dataset trial = {0};
    size_t limit;
    bool valid = inputs_read_options(&trial, request) && options_limit(request, 0, &limit);
    dataset_free(&trial);
    return valid && (!out || check_output(request, out)) &&
           options_duration(request, OPTION_MAX_PAUSE, &limits->longest_pause);
}
