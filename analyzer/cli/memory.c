#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/pausing.h"
#include "cli/verbs.h"
#include "formats/pprof_writer.h"
#include "render/account_json.h"
#include "render/account_text.h"
#include "render/tables.h"
#include "scan/account_running.h"
#include "target/proc.h"

#include <inttypes.h>

#define USUAL_SITES 5

/* Only the library knows an uptime, and without it there is no rate to speak of. */
static const char *title_of(const struct dataset *dataset) {
    const struct dump *facts = series_facts(&dataset->processes.items[0]);
    return facts->command && facts->uptime < 0
               ? temp_format("%s, pid %" PRId64, facts->command, facts->pid)
               : tables_describe(&dataset->processes);
}

static enum status print(const struct request *request, const struct dataset *dataset) {
    const struct series *process = &dataset->processes.items[0];
    struct statement statement;
    size_t limit;
    if (!options_limit(request, USUAL_SITES, &limit)) {
        return STATUS_ERROR;
    }
    if (!account_sites_find(&statement, series_latest(process), &dataset->wrappers)) {
        error_record("%s has no account of the resident set. Give the pid of a running process, or "
                     "a file that heapprof scan or heapprof memory -o wrote.",
                     series_facts(process)->title);
        return STATUS_ERROR;
    }
    if (options_value(request, OPTION_JSON)) {
        account_json_print(&statement, limit);
    } else {
        account_text_print(&statement, title_of(dataset), limit, limit == SIZE_MAX);
    }
    free(statement.sites.items);
    return STATUS_DONE;
}

static enum status explain_running(const struct request *request, pid_t pid) {
    const char *out = options_value(request, OPTION_OUTPUT);
    struct still_limits limits = {.working_memory = ACCOUNT_WORKING_MEMORY,
                                  .purpose = STILL_FOR_ACCOUNT};
    struct debug_search search;
    struct profile *profile =
        pausing_check_options(request, out, &limits) && inputs_debug_search(request, &search)
            ? account_running(proc_look_through_run(pid), options_value(request, OPTION_TREE),
                              &limits, &search)
            : NULL;
    if (!profile) {
        return STATUS_ERROR;
    }
    struct dataset dataset = {0};
    VECTOR_PUSH(dataset.profiles, profile);
    bool ready = (!out || pprof_write_file(profile, out)) &&
                 inputs_read_options(&dataset, request) &&
                 dataset_prepare(&dataset, DATASET_LATEST, NULL);
    enum status status = ready ? print(request, &dataset) : STATUS_ERROR;
    if (ready && out) {
        fflush(stdout);
        output_announce(out);
    }
    dataset_free(&dataset);
    return status;
}

static enum status run(const struct request *request) {
    static const enum option for_processes[] = {OPTION_OUTPUT, OPTION_TREE, OPTION_MAX_PAUSE};
    pid_t pid;
    if (proc_parse_pid(request->operands.items[0], &pid)) {
        return explain_running(request, pid);
    }
    for (size_t i = 0; i < COUNT_OF(for_processes); i++) {
        if (options_value(request, for_processes[i])) {
            error_record("-o, --tree and --max-pause need a process id, not '%s'",
                         request->operands.items[0]);
            return STATUS_ERROR;
        }
    }
    return inputs_run(request, DATASET_LATEST, print);
}

const struct verb VERB_MEMORY = {
    .name = "memory",
    .operands = "PID|FILE",
    .summary = "where a process's resident memory is, and what would return it",
    .details =
        "Pauses the process briefly, and divides its resident set into live heap, free heap, "
        "mappings, stacks and files. It names the code behind each large part, or behind "
        "every part with -n 0. Profiled descendants count too. The process needs no preload, "
        "but stacks do. FILE is a profile that scan or memory -o wrote.",
    .example = "-o memory.pb.gz 9999999",
    .options = WITH(OUTPUT) | WITH(TREE) | WITH(MAX_PAUSE) | WITH(WRAPPER) | WITH(DEPTH) |
               WITH(LIMIT) | WITH(JSON) | WITH_SYMBOLS,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
