#include "base/quantity.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "sample/weight.h"
#include "serve/service.h"
#include "supervise/supervisor.h"
#include "watch/watch.h"

#include <string.h>
#include <unistd.h>

/* Standard output is the program's, so the JSON goes to a file unless -o says otherwise. */
#define USUAL_JSON_PATH "leak-check.json"
#define USUAL_LOG_PATH "heapprof-output.log"
#define LARGEST_STATUS 255

static bool read_options(const struct request *request, struct supervisor_options *options) {
    const char *rate = options_value(request, OPTION_RATE);
    const char *keep = options_value(request, OPTION_KEEP);
    const char *out = options_value(request, OPTION_OUT);
    const char *inherited_out = getenv("HEAPPROF_OUT");
    *options = (struct supervisor_options){.command = request->operands.items, .rate = rate};
    options->out = out ? out : inherited_out && *inherited_out ? inherited_out : NULL;
    uint64_t bytes;
    if (rate && (!quantity_parse_size(rate, &bytes) || bytes > WEIGHT_LARGEST_RATE)) {
        return FAIL("--rate takes a size up to 2G, such as 64K, not '%s'", rate);
    }
    if (!options_period(request, &options->every)) {
        return false;
    }
    uint64_t kept = DUMP_FILES_KEEP_ALL;
    /* The library reports a HEAPPROF_KEEP that is not a number, so that is not checked here. */
    quantity_parse_count(temp_copy(getenv("HEAPPROF_KEEP")), &kept);
    if (keep && !quantity_parse_count(keep, &kept)) {
        return FAIL("--keep takes a whole number, not '%s'", keep);
    }
    options->keep = kept < DUMP_FILES_KEEP_ALL ? (uint32_t)kept : DUMP_FILES_KEEP_ALL;
    return inputs_debug_search(request, &options->search);
}

static bool has_no_gate_options(const struct request *request) {
    static const enum option options[] = {OPTION_ERROR_EXITCODE, OPTION_SUPPRESSIONS,
                                          OPTION_WRITE_SUPPRESSIONS, OPTION_JSON};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (options_value(request, options[i])) {
            return FAIL("--%s needs --leak-check", options_name(options[i]));
        }
    }
    return true;
}

static bool spares_suppressions(const struct request *request, const char *path) {
    return !path || output_spares_inputs(request, path) ||
           FAIL("%s: is an input, and would be overwritten. Name another file.", path);
}

static bool read_gate(const struct request *request, struct supervisor_options *options,
                      struct gate *gate) {
    const char *output = options_value(request, OPTION_OUTPUT);
    bool wants_json = options_value(request, OPTION_JSON);
    if (output && !wants_json) {
        return FAIL("-o names the file for --leak-check --json. Profiles go where --out says.");
    }
    if (!options_value(request, OPTION_LEAK_CHECK)) {
        return has_no_gate_options(request);
    }
    const char *status = options_value(request, OPTION_ERROR_EXITCODE);
    uint64_t number = GATE_USUAL_STATUS;
    if (status && (!quantity_parse_count(status, &number) || number > LARGEST_STATUS)) {
        return FAIL("--error-exitcode takes a number from 0 to 255, not '%s'", status);
    }
    gate->leak_status = (int)number;
    gate->json_path = output ? output : wants_json ? USUAL_JSON_PATH : NULL;
    gate->suppressions_path = options_value(request, OPTION_WRITE_SUPPRESSIONS);
    options->gate = gate;
    options->rate = options->rate ? options->rate : "1";
    bool valid = spares_suppressions(request, gate->json_path) &&
                 spares_suppressions(request, gate->suppressions_path);
    FOR_EACH (path, request->values[OPTION_SUPPRESSIONS]) {
        valid = valid && suppressions_read(&gate->list.suppressions, *path);
    }
    return valid;
}

static bool read_log(const struct request *request, struct supervisor_options *options) {
    const char *log = options_value(request, OPTION_LOG);
    if (!options_value(request, OPTION_WATCH)) {
        return !log || FAIL("--log needs --watch");
    }
    options->log = log ? log : USUAL_LOG_PATH;
    return strcmp(options->log, "-") != 0 ||
           FAIL("--log needs a file, since the live view has standard output");
}

/* Returns the exit status. The service listens only with --http. */
static int supervise(struct supervisor *supervisor, struct service *service) {
    if (!supervisor_start(supervisor)) {
        error_warn("%s", error_text());
        return child_exit_status(&supervisor->child);
    }
    const char *log = supervisor->options->log;
    if (service->server || log) {
        collector_supply_family(&supervisor->collector, &service->family);
    }
    if (service->server && !service_start(service)) {
        error_warn("%s", error_text());
    }
    struct watch watch = {{&service->family, &(struct dataset){.wanted_type = NULL}},
                          CLOCK_SECOND,
                          WATCH_USUAL_LINES};
    bool is_watching = log && watch_start(&watch);
    if (log && !is_watching) {
        error_warn("%s", error_text());
    }
    supervisor_wait(supervisor);
    if (is_watching) {
        watch_stop(&watch);
    }
    if (log) {
        error_warn("the program's output is in %s", log);
    }
    service_stop(service);
    return supervisor_finish(supervisor);
}

static enum status run(const struct request *request) {
    struct supervisor_options options;
    struct gate gate = {0};
    if (!read_options(request, &options) || !read_gate(request, &options, &gate) ||
        !read_log(request, &options)) {
        gate_close(&gate);
        return STATUS_ERROR;
    }
    const char *address = options_value(request, OPTION_HTTP);
    struct supervisor supervisor;
    struct service service;
    service_open(&service, 0, &options.search);
    bool ready =
        supervisor_open(&supervisor, &options) && (!address || service_listen(&service, address));
    int status = ready ? supervise(&supervisor, &service) : STATUS_ERROR;
    service_close(&service);
    supervisor_close(&supervisor);
    gate_close(&gate);
    if (ready) {
        /* The program's status may equal any of ours, so main must not interpret it. And a
         * download may still be under way. */
        _exit(status);
    }
    return STATUS_ERROR;
}

const struct verb VERB_RUN = {
    .name = "run",
    .operands = "-- COMMAND...",
    .summary = "run a program, and write its profile however it ends",
    .details = "Runs a program and its descendants profiled, "
               "and writes their profiles with source lines, even after a crash or a kill. "
               "The exit status is the program's. "
               "With --watch, the terminal shows a live view, "
               "and the program's output is added to " USUAL_LOG_PATH " or the file of --log. "
               "With --leak-check, each process is searched for unreachable blocks as it ends. "
               "If the program succeeds, the status is then 23 for leaks, "
               "and 2 if a process could not be checked. "
               "--json writes the findings to " USUAL_JSON_PATH ", or where -o says.",
    .example = "--every 10s --keep 30 -- ./server --port 8080",
    .options = WITH(RATE) | WITH(OUT) | WITH(EVERY) | WITH(KEEP) | WITH(HTTP) | WITH(WATCH) |
               WITH(LOG) | WITH(LEAK_CHECK) | WITH(ERROR_EXITCODE) | WITH(SUPPRESSIONS) |
               WITH(WRITE_SUPPRESSIONS) | WITH(JSON) | WITH(OUTPUT) | WITH_SYMBOLS,
    .takes_command = true,
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
