#include "runtime/state_file.h"

#include "base/system.h"
#include "base/text.h"
#include "dump/lineage.h"
#include "dump/output.h"
#include "runtime/settings.h"
#include "sample/process.h"

#include <string.h>

static char path[PATH_MAX];

const char *state_file_begin_process(const struct ledger_identity *identity) {
    if (!settings.state_directory[0]) {
        return NULL;
    }
    bool is_first = !path[0];
    /* The name lasts through an exec, so what the last program left is ours to remove. */
    text_format(path, sizeof path, "%s/" LEDGER_FILE_PREFIX "%u.%016lx" LEDGER_FILE_SUFFIX,
                settings.state_directory, identity->pid, lineage_unique_id());
    if (is_first) {
        if (output_may_make_directories(path)) {
            system_make_directories_above(path);
        }
        system_remove(path);
    }
    return path;
}

void state_file_remove(void) {
    /* A child that has handed its ledger over still has its parent's path. */
    if (process_state.state_path) {
        system_remove(path);
    }
}

static bool passes_on(char *const *environment, const char *prefix, const char *content) {
    for (; environment && *environment; environment++) {
        if (strncmp(*environment, prefix, strlen(prefix)) == 0) {
            return strstr(*environment, content) != NULL;
        }
    }
    return false;
}

void state_file_before_exec(char *const *environment) {
    if (process_state.state_path && process_is_own() &&
        !(passes_on(environment, "LD_PRELOAD=", "libheapprof") &&
          passes_on(environment, "HEAPPROF_STATE_DIR=", ""))) {
        state_file_remove();
    }
}
