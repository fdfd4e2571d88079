#include "attach/session.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "cli/leak_answer.h"
#include "cli/output.h"
#include "cli/pausing.h"
#include "cli/verbs.h"
#include "formats/pprof_writer.h"
#include "sample/weight.h"
#include "serve/service.h"
#include "supervise/archive.h"

#define USUAL_RATE (UINT64_C(512) << 10)
#define UNTIL_STOPPED UINT64_MAX

struct plan {
    pid_t pid;
    uint64_t duration, rate;
    const char *out, *address; /* each may be NULL */
    enum python_mode python;
    struct debug_search search;
};

static bool read_plan(const struct request *request, struct plan *plan) {
    const char *pid = request->operands.items[0];
    const char *rate = options_value(request, OPTION_RATE);
    *plan = (struct plan){0,
                          UNTIL_STOPPED,
                          USUAL_RATE,
                          options_value(request, OPTION_OUTPUT),
                          options_value(request, OPTION_HTTP),
                          PYTHON_OBJECTS};
    if (!proc_parse_pid(pid, &plan->pid)) {
        return FAIL("attach takes a process id, not '%s'", pid);
    }
    if (!options_duration(request, OPTION_FOR, &plan->duration)) {
        return false;
    }
    if (rate && (!quantity_parse_size(rate, &plan->rate) || plan->rate == 0 ||
                 plan->rate > WEIGHT_LARGEST_RATE)) {
        return FAIL("--rate takes a size from 1 to 2G, such as 64K, not '%s'", rate);
    }
    const char *python = getenv("HEAPPROF_PYTHON");
    if (python && *python && !python_mode_parse(python, &plan->python)) {
        return FAIL("HEAPPROF_PYTHON takes " PYTHON_MODES ", not '%s'", python);
    }
    plan->pid = proc_look_through_run(proc_of_thread(plan->pid));
    return pausing_check_options(request, plan->out ? plan->out : DUMP_FILES_DEFAULT,
                                 &(struct still_limits){0}) &&
           inputs_debug_search(request, &plan->search);
}

static void sample(struct session *session, const struct plan *plan, struct service *service) {
    if (service->server && !(family_take_first_look(&service->family) && service_start(service))) {
        error_warn("%s", error_text());
    }
    bool is_open_ended = plan->duration == UNTIL_STOPPED;
    if (is_open_ended && session->attached > 0) {
        error_warn("sampling until Ctrl-C.");
    }
    if (!is_open_ended || session->attached > 0 || service->server) {
        session_wait(session, plan->duration);
    }
    service_stop(service);
    session_end(session);
}

/* With -o, one process gets that file alone. Otherwise the files are named as dump names them. */
static bool write_profiles(const struct session *session, const struct plan *plan,
                           struct archive *archive, struct dataset *dataset) {
    bool is_alone = session->members.count == 1 && plan->out && !output_is_directory(plan->out);
    FOR_EACH (member, session->members) {
        if (!ledger_header(&member->copy.ledger)) {
            continue;
        }
        struct profile *profile = session_profile(member, &archive->symbolizer);
        if (!profile) {
            return false;
        }
        VECTOR_PUSH(dataset->profiles, profile);
        if (session->members.count == 1) {
            profile->title = profile_own_string(
                profile, temp_printable(is_alone ? plan->out : text_base_name(archive->latest)));
        }
        if (!(is_alone ? pprof_write_file(profile, plan->out)
                       : archive_add(archive, &member->copy, profile))) {
            return false;
        }
    }
    return (dataset->profiles.count > 0 || FAIL("there is no profile")) &&
           (is_alone || archive_publish(archive));
}

static enum status report(const struct request *request, const struct session *session,
                          const struct plan *plan, struct archive *archive) {
    struct dataset dataset = {0};
    bool is_written = write_profiles(session, plan, archive, &dataset);
    sigprocmask(SIG_UNBLOCK, &session->stops, NULL);
    bool is_ready = is_written && inputs_read_options(&dataset, request) &&
                    dataset_prepare(&dataset, DATASET_SERIES, NULL);
    enum status status = is_ready ? leak_answer_print(request, &dataset) : STATUS_ERROR;
    fflush(stdout);
    if (is_ready && archive->added > 1) {
        error_warn("wrote %zu numbered profiles. %s is of the process that allocated most.",
                   archive->added, archive->latest);
    } else if (is_ready) {
        output_announce(archive->latest);
    }
    dataset_free(&dataset);
    if (is_ready && session->failures > 0) {
        error_record("%zu of the processes could not be profiled", session->failures);
        return STATUS_ERROR;
    }
    return status;
}

static enum status run(const struct request *request) {
    struct plan plan;
    if (!read_plan(request, &plan)) {
        return STATUS_ERROR;
    }
    /* Whoever reads our messages may leave, as ssh does, and the profile is still worth writing. */
    signal(SIGPIPE, SIG_IGN);
    struct service service;
    struct archive archive;
    struct session session = {0};
    service_open(&service, plan.pid, &plan.search);
    bool has_begun = archive_open(&archive, plan.out, &plan.search) &&
                     (!plan.address || service_listen(&service, plan.address)) &&
                     session_begin(&session, plan.pid, options_value(request, OPTION_TREE),
                                   (struct sampling){(uint32_t)plan.rate, plan.python});
    if (has_begun) {
        sample(&session, &plan, &service);
    }
    enum status status = has_begun ? report(request, &session, &plan, &archive) : STATUS_ERROR;
    session_free(&session);
    archive_close(&archive);
    service_close(&service);
    return status;
}

const struct verb VERB_ATTACH = {
    .name = "attach",
    .operands = "PID",
    .summary = "profile a process that was started without the library",
    .details = "Pauses the process for a moment, and has it sample its allocations from then on. "
               "When --for is over or at Ctrl-C, it takes its hooks out again, writes "
               "heap.pb.gz or the file of -o, and prints it as leaks does. "
               "Meanwhile dump, serve, watch, scan and memory work on the process. "
               "Blocks from before are not in the profile. "
               "A process that is profiled already is only read.",
    .example = "--for 2m 9999999",
    .options = WITH(OUTPUT) | WITH(FOR) | WITH(RATE) | WITH(HTTP) | WITH(TREE) |
               WITH(SUPPRESSIONS) | WITH(FAIL) | WITH(WRAPPER) | WITH(DEPTH) | WITH(LIMIT) |
               WITH(JSON) | WITH_SYMBOLS,
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
