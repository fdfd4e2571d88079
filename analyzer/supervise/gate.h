/* `run --leak-check`: every process of the run is scanned as it ends, and the findings decide the
 * exit status. */
#ifndef HEAPPROF_SUPERVISE_GATE_H
#define HEAPPROF_SUPERVISE_GATE_H

#include "supervise/inspection.h"

#define GATE_USUAL_STATUS 23

struct gate {
    /* The caller sets these, and the list's suppressions, and zeroes the rest. The paths are
     * NULL if the file is not wanted, and "-" for standard output. */
    int leak_status;
    const char *json_path, *suppressions_path;

    struct leak_list list;
    struct tracer tracer;
    bool is_open;
    int standard_output; /* a copy of it if a path needs one, or -1 */
};

/* Does all that can fail before the program starts. */
bool gate_open(struct gate *gate, const struct roster *roster);
/* Checks a process that was taken from the tracer, and gives it back. Call this on the collector's
 * thread, after roster_update. */
void gate_check(struct gate *gate, const struct traced_process *process,
                struct collector *collector);
/* Reports the findings once the collector has stopped, and returns the run's exit status. */
int gate_conclude(struct gate *gate, int program_status);
/* Call this even if the gate was never opened. */
void gate_close(struct gate *gate);

#endif
