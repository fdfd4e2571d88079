#include "target/state_directory.h"

#include "base/text.h"
#include "ledger/format.h"
#include "support/error.h"
#include "support/temp.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int is_state_file(const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.');
    return text_after_prefix(entry->d_name, LEDGER_FILE_PREFIX) &&
           strcmp(suffix, LEDGER_FILE_SUFFIX) == 0;
}

bool state_directory_visit(const char *directory, void (*visit)(const char *path, void *context),
                           void *context) {
    struct dirent **entries;
    int count = scandir(directory, &entries, is_state_file, versionsort);
    if (count < 0) {
        return FAIL("%s: %s", directory, strerror(errno));
    }
    for (int i = 0; i < count; i++) {
        visit(temp_format("%s/%s", directory, entries[i]->d_name), context);
        free(entries[i]);
    }
    free(entries);
    return true;
}
