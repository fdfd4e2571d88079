/* The vocabulary of the profiles that `cpu` and `threads` make. docs/cpu.md says what each name
 * means. */
#ifndef HEAPPROF_MODEL_TIME_SCHEMA_H
#define HEAPPROF_MODEL_TIME_SCHEMA_H

/* The first sample type counts samples, and the second is what they stand for, as in Go. */
#define TIME_SAMPLES "samples"
#define TIME_CPU "cpu"
#define TIME_WALL "wall"
#define TIME_DELAY "delay"
#define TIME_UNIT "nanoseconds"
/* This is the only type of a profile of threads. */
#define TIME_THREADS "threads"

#define LABEL_STATE "state"
#define LABEL_THREAD_ID "tid"

#define STATE_NAME_RUNNING "running"
#define STATE_NAME_LOCK "lock"
#define STATE_NAME_IO "I/O"
#define STATE_NAME_SLEEP "sleep"

#define FACT_SAMPLED_BY "sampled_by"
#define FACT_HZ "hz"
#define FACT_MOST_HZ "most_hz"
#define FACT_PROCESSES "processes"
#define FACT_THREADS "threads"
#define FACT_USER_TIME "user_ns"
#define FACT_KERNEL_TIME "kernel_ns"
#define FACT_KERNEL_SAMPLED "kernel_sampled"
#define FACT_VOLUNTARY "voluntary_switches"
#define FACT_INVOLUNTARY "involuntary_switches"
#define FACT_SWITCHES_WHOLE "switches_whole"
#define FACT_STACKS "stacks"
#define FACT_TRUNCATED "truncated_stacks"
#define FACT_INCOMPLETE "incomplete_stacks"
#define FACT_DROPPED "dropped_samples"

/* These are the values of FACT_SAMPLED_BY. The last reads only threads that wait. */
#define SAMPLED_BY_PERF "perf"
#define SAMPLED_BY_STOPS "stops"
#define SAMPLED_BY_PROC "proc"

#endif
