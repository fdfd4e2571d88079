#include "runtime/state_file.h"

#include "base/system.h"
#include "base/text.h"
#include "dump/lineage.h"
#include "dump/output.h"
#include "runtime/handover.h"
#include "runtime/settings.h"
#include "sample/process.h"

#include <string.h>

static char path[PATH_MAX];

const char *state_file_begin_process(const struct ledger_identity *identity) {
    if (handover_begin_process(identity) || !settings.state_directory[0]) {
        path[0] = '\0';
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
        state_file_remove();
    }
    return path;
}

bool state_file_wants_exit_dump(void) {
    return settings.at_exit && !handover_spares_exit_dump();
}

void state_file_remove(void) {
    if (path[0]) {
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
    if (path[0] && process_is_own() &&
        !(passes_on(environment, "LD_PRELOAD=", "libheapprof") &&
          passes_on(environment, "HEAPPROF_STATE_DIR=", ""))) {
        state_file_remove();
    }
}
