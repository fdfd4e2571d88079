#include "base/quantity.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/pausing.h"
#include "cli/verbs.h"
#include "cpu/outcome.h"
#include "cpu/recorder.h"
#include "cpu/time_profile.h"
#include "render/tables.h"
#include "render/time_json.h"
#include "render/time_text.h"
#include "supervise/timed_run.h"
#include "support/progress.h"
#include "symbols/download.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define USUAL_PATH "cpu.pb.gz"
#define USUAL_ROWS 10
#define MOST_HZ 10000
#define UNTIL_STOPPED UINT64_MAX

struct plan {
    struct recording_plan recording;
    uint64_t duration;
    const char *out;
    size_t limit;
    struct debug_search search;
};

static bool read_plan(const struct request *request, struct plan *plan) {
    const char *rate = options_value(request, OPTION_HZ);
    const char *name = options_value(request, OPTION_EVENT);
    const char *out = options_value(request, OPTION_OUTPUT);
    bool is_wall = options_value(request, OPTION_WALL);
    uint64_t hz = RECORDING_USUAL_HZ;
    if (rate && (!quantity_parse_count(rate, &hz) || hz == 0 || hz > MOST_HZ)) {
        return FAIL("--hz takes a whole number from 1 to 10000, not '%s'", rate);
    }
    const struct event_kind *event = name ? event_kind_named(name) : EVENT_CLOCK;
    if (!event || (is_wall && event != EVENT_CLOCK)) {
        return event && FAIL("--wall measures time, so it does not go with --event %s", name);
    }
    *plan = (struct plan){{is_wall ? RECORD_WALL : RECORD_EVENTS, event, (unsigned)hz,
                           .may_hasten = !rate && event == EVENT_CLOCK, .may_stop = true},
                          UNTIL_STOPPED,
                          out ? out : USUAL_PATH};
    if (output_is_directory(plan->out)) {
        return FAIL("%s: is a directory. Name a file with -o.", plan->out);
    }
    return options_duration(request, OPTION_FOR, &plan->duration) &&
           pausing_check_options(request, plan->out, &(struct still_limits){0}) &&
           options_limit(request, USUAL_ROWS, &plan->limit) &&
           inputs_debug_search(request, &plan->search);
}

static struct profile *record_process(const struct plan *plan, pid_t pid) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGHUP);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    /* Whoever reads our messages may leave, as ssh does, and the profile is still worth writing. */
    signal(SIGPIPE, SIG_IGN);
    struct pollfd wake = {signalfd(-1, &stops, SFD_CLOEXEC), POLLIN};
    struct recording recording;
    struct profile *profile = NULL;
    if (recorder_open(&recording, &plan->recording, &(pid_vector){&pid, 1})) {
        if (plan->duration == UNTIL_STOPPED) {
            error_warn("sampling until Ctrl-C.");
        }
        while (recorder_step(&recording, plan->duration, wake)) {
        }
        recorder_stop(&recording);
        if (!recording.tasks.threads) {
            error_warn("process %d has ended", pid);
        }
        profile = outcome_profile(&recording, NULL);
    }
    recorder_close(&recording);
    close(wake.fd);
    return profile;
}

static void print(const struct request *request, const struct dataset *dataset, size_t limit) {
    struct time_spent spent = time_spent_compute(dataset);
    if (options_value(request, OPTION_JSON)) {
        time_json_print(&spent, limit);
    } else {
        terminal_paragraph(STYLE_FAINT, "%s", tables_describe(&dataset->processes));
        time_text_sum_up(&PROSE_ON_TERMINAL, &spent);
        time_text_states(&PROSE_ON_TERMINAL, &spent, limit);
        if (spent.states.entries.count == 0 && spent.functions.entries.count > 0) {
            prose_break(&PROSE_ON_TERMINAL);
            table_print(tables_of_top(&spent.functions, false, limit));
        }
        time_text_allocator(&PROSE_ON_TERMINAL, &spent, limit);
    }
    time_spent_free(&spent);
}

/* Frees the profile. */
static bool answer(const struct request *request, const struct plan *plan,
                   struct profile *profile) {
    struct dataset dataset = {0};
    VECTOR_PUSH(dataset.profiles, profile);
    profile->title = profile_own_string(profile, temp_printable(plan->out));
    struct symbolizer symbolizer = {&plan->search, .skips_runtimes = true};
    time_profile_add_lines(profile, &symbolizer);
    symbolizer_close(&symbolizer);
    bool is_done = output_write_profile(profile, plan->out) &&
                   inputs_read_options(&dataset, request) &&
                   dataset_prepare(&dataset, DATASET_LATEST, NULL);
    if (is_done) {
        print(request, &dataset, plan->limit);
        fflush(stdout);
        output_announce(plan->out);
    }
    dataset_free(&dataset);
    return is_done;
}

/* The program's status may equal any of ours, so main must not interpret it. */
static _Noreturn void run_command(const struct request *request, const struct plan *plan) {
    progress_silence();
    int status = STATUS_ERROR;
    struct profile *profile = timed_run(request->operands.items, &plan->recording, plan->duration,
                                        options_value(request, OPTION_JSON), &status);
    if (!profile || !answer(request, plan, profile)) {
        error_warn("%s", error_text());
        status = status == 0 ? STATUS_ERROR : status;
    }
    _exit(status);
}

static enum status run(const struct request *request) {
    struct plan plan;
    if (!read_plan(request, &plan)) {
        return STATUS_ERROR;
    }
    /* Signals are blocked from here on, so nothing may take long. */
    download_stop_waiting();
    if (request->has_command) {
        run_command(request, &plan);
    }
    pid_t pid;
    if (request->operands.count > 1 || !proc_parse_pid(request->operands.items[0], &pid)) {
        error_record("cpu takes one process id, or -- and a command");
        return STATUS_ERROR;
    }
    struct profile *profile = record_process(&plan, proc_look_through_run(proc_of_thread(pid)));
    return profile && answer(request, &plan, profile) ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_CPU = {
    .name = "cpu",
    .operands = "PID | -- COMMAND...",
    .summary = "where a program spends its time, running or waiting",
    .details = "Samples all threads of a process and its descendants from outside, until --for is "
               "over, Ctrl-C, or their end. The process needs no library. "
               "It writes " USUAL_PATH " or the file of -o, and prints the busiest functions and "
               "the callers that spend time in malloc and free. "
               "top, list, flame, diff and report read that file. "
               "With a command, the summary goes to standard error, "
               "and the exit status is the program's.",
    .example = "--for 30s --wall 9999999",
    .options = WITH(OUTPUT) | WITH(FOR) | WITH(HZ) | WITH(WALL) | WITH(EVENT) | WITH(WRAPPER) |
               WITH(LIMIT) | WITH(JSON) | WITH_SYMBOLS,
    .takes_command = true,
    .takes_pid_instead = true,
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
