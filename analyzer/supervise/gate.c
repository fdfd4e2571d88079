#include "supervise/gate.h"

#include "base/system.h"
#include "base/text.h"
#include "render/leak_report.h"
#include "support/error.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_standard_output(const char *path) {
    return path && strcmp(path, "-") == 0;
}

/* A long run must not be in vain for a mistyped path. */
static bool can_write(const char *path) {
    if (!path || is_standard_output(path)) {
        return true;
    }
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode)) {
        return FAIL("%s: cannot write: %s", path, strerror(EISDIR));
    }
    const char *directory = temp_format("%.*s.", text_directory_length(path), path);
    return access(exists && !S_ISREG(status.st_mode) ? path : directory, W_OK) == 0 ||
           FAIL("%s: cannot write: %s", path, strerror(errno));
}

bool gate_open(struct gate *gate, const struct roster *roster) {
    bool prints =
        is_standard_output(gate->json_path) || is_standard_output(gate->suppressions_path);
    gate->standard_output = prints ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    gate->is_open = true;
    return tracer_open(&gate->tracer) && can_write(gate->json_path) &&
           can_write(gate->suppressions_path) &&
           (roster->can_use_proc ||
            FAIL("--leak-check needs a /proc that shows this pid namespace. Mount one."));
}

void gate_check(struct gate *gate, const struct traced_process *process,
                struct collector *collector) {
    inspection_run(process, collector, &gate->list);
    tracer_give_back(&gate->tracer, process->pid);
}

static void add_those_never_held(struct gate *gate) {
    FOR_EACH (process, gate->tracer.missed) {
        leak_list_add_unchecked(&gate->list, process->name, process->pid,
                                "it could not be held at its end. "
                                "It is a 32-bit program, or a SIGKILL came at the wrong instant.");
    }
    FOR_EACH (process, gate->tracer.processes) {
        if (!process->is_offered) {
            leak_list_add_unchecked(&gate->list, process->name, process->pid,
                                    "it was still running after the program had ended. "
                                    "Have the program end it, or wait for it.");
        }
    }
}

static bool write_suppressions(const struct gate *gate) {
    struct draft draft;
    if (!file_begin(&draft, gate->suppressions_path)) {
        return false;
    }
    leak_report_suppressions(&gate->list, draft.stream);
    return file_finish(&draft);
}

static bool write_json(const struct gate *gate, int program_status, int status) {
    struct draft draft;
    if (!file_begin(&draft, gate->json_path)) {
        return false;
    }
    leak_report_json(&gate->list, program_status, status, draft.stream);
    return file_finish(&draft);
}

int gate_conclude(struct gate *gate, int program_status) {
    struct leak_list *list = &gate->list;
    add_those_never_held(gate);
    leak_list_sort(list);
    /* Until here, standard output has been a buffered way to stderr. */
    leak_report_text(list, stdout);
    fflush(stdout);
    clearerr(stdout);
    if (gate->standard_output >= 0) {
        dup2(gate->standard_output, STDOUT_FILENO);
    }
    int status = program_status != 0         ? program_status
                 : list->unchecked_count > 0 ? STATUS_ERROR
                 : list->leaks.count > 0     ? gate->leak_status
                                             : 0;
    if ((gate->suppressions_path && !write_suppressions(gate)) ||
        (gate->json_path && !write_json(gate, program_status, status))) {
        error_warn("%s", error_text());
        return program_status != 0 ? program_status : STATUS_ERROR;
    }
    return status;
}

void gate_close(struct gate *gate) {
    if (gate->is_open) {
        system_close(gate->standard_output);
        tracer_close(&gate->tracer);
    }
    leak_list_free(&gate->list);
}
