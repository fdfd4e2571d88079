/* Recording where other processes spend their time. One thread opens a recording, and one, which
 * may be another, takes its steps. Errors name the process. */
#ifndef HEAPPROF_CPU_RECORDER_H
#define HEAPPROF_CPU_RECORDER_H

#include "cpu/recording.h"

/* Begins to record these processes. The recording must not move, and is closed after a failure
 * too. */
bool recorder_open(struct recording *recording, const struct recording_plan *plan,
                   const pid_vector *roots);
/* These two do that for a program that the calling thread starts between them. */
bool recorder_open_for_child(struct recording *recording, const struct recording_plan *plan);
void recorder_adopt(struct recording *recording, pid_t pid, const char *command);

/* Records for a moment, and releases the thread's temporary strings. Returns false once `duration`
 * is over, the processes have ended, or `wake` has had an event. */
bool recorder_step(struct recording *recording, uint64_t duration, struct pollfd wake);

void recorder_stop(struct recording *recording);
void recorder_close(struct recording *recording);

#endif
