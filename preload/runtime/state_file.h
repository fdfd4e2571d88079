/* The name and the end of this process's state file. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_RUNTIME_STATE_FILE_H
#define HEAPPROF_RUNTIME_STATE_FILE_H

#include "ledger/format.h"

/* Call this in each new process. Returns the path for its ledger, or NULL if none is wanted. */
const char *state_file_begin_process(const struct ledger_identity *identity);
void state_file_remove(void);
/* Removes the state file unless the next program will. Leaving it to that program is better, since
 * the exec may fail. */
void state_file_before_exec(char *const *environment);

#endif
