/* The directory that a process's dumps start from. Unless a setting names another place, that is
 * where the run's first process started. Safe inside malloc. */
#ifndef HEAPPROF_DUMP_RUN_DIRECTORY_H
#define HEAPPROF_DUMP_RUN_DIRECTORY_H

/* Only start-up may call these three. The first takes the working directory. The second takes the
 * one that the nearest ancestor shows instead, if there is any. The third shows ours to the
 * process's descendants, if the system lets us. */
void run_directory_start(void);
void run_directory_inherit(void);
void run_directory_show(void);

/* The path ends in a slash. It is absolute, unless the working directory was gone at start-up.
 * Safe in signal handlers too. */
const char *run_directory_path(void);

#endif
