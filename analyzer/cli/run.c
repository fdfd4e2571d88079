#include "base/quantity.h"
#include "cli/inputs.h"
#include "cli/verbs.h"
#include "sample/weight.h"
#include "serve/service.h"
#include "supervise/supervisor.h"

#include <unistd.h>

static bool read_options(const struct request *request, struct supervisor_options *options) {
    const char *rate = options_value(request, OPTION_RATE);
    const char *every = options_value(request, OPTION_EVERY);
    const char *keep = options_value(request, OPTION_KEEP);
    const char *out = options_value(request, OPTION_OUT);
    const char *inherited_out = getenv("HEAPPROF_OUT");
    *options = (struct supervisor_options){.command = request->operands.items, .rate = rate};
    options->out = out ? out : inherited_out && *inherited_out ? inherited_out : NULL;
    uint64_t bytes;
    if (rate && (!quantity_parse_size(rate, &bytes) || bytes > WEIGHT_LARGEST_RATE)) {
        return FAIL("--rate takes a size up to 2G, such as 64K, not '%s'", rate);
    }
    if (every && (!quantity_parse_duration(every, &options->every) ||
                  options->every < CLOCK_MILLISECOND || options->every > INT64_MAX)) {
        return FAIL("--every takes a time such as 10s or 5m, not '%s'", every);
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

/* `service` is NULL without --http. */
static void supervise(struct supervisor *supervisor, struct service *service) {
    if (!supervisor_start(supervisor)) {
        error_warn("%s", error_text());
        return;
    }
    if (service) {
        collector_supply_family(&supervisor->collector, &service->family);
        if (!service_start(service)) {
            error_warn("%s", error_text());
        }
    }
    supervisor_wait(supervisor);
    if (service) {
        service_stop(service);
    }
    supervisor_finish(supervisor);
}

static enum status run(const struct request *request) {
    struct supervisor_options options;
    if (!read_options(request, &options)) {
        return STATUS_ERROR;
    }
    const char *address = options_value(request, OPTION_HTTP);
    struct supervisor supervisor;
    struct service service;
    service_open(&service, 0, &options.search);
    bool ready =
        supervisor_open(&supervisor, &options) && (!address || service_listen(&service, address));
    if (ready) {
        supervise(&supervisor, address ? &service : NULL);
    }
    service_close(&service);
    supervisor_close(&supervisor);
    if (ready) {
        /* The program's status may equal any of ours, so main must not interpret it. And a
         * download may still be under way. */
        _exit(child_exit_status(&supervisor.child));
    }
    return STATUS_ERROR;
}

const struct verb VERB_RUN = {
    .name = "run",
    .operands = "-- COMMAND...",
    .summary = "run a program, and write its profile however it ends",
    .details = "Runs a program and its descendants profiled, "
               "and writes their profiles with source lines, even after a crash or a kill. "
               "The exit status is the program's.",
    .example = "--every 10s --keep 30 -- ./server --port 8080",
    .options = WITH(RATE) | WITH(OUT) | WITH(EVERY) | WITH(KEEP) | WITH(HTTP) | WITH_SYMBOLS,
    .takes_command = true,
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
