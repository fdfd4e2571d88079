#include "supervise/timed_run.h"

#include "base/clock.h"
#include "base/text.h"
#include "cpu/outcome.h"
#include "cpu/recorder.h"
#include "supervise/child.h"
#include "supervise/streams.h"
#include "support/error.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

struct timing {
    struct recording recording;
    uint64_t duration;
    int has_ended; /* an eventfd */
};

static void *record(void *argument) {
    struct timing *timing = argument;
    while (recorder_step(&timing->recording, timing->duration,
                         (struct pollfd){timing->has_ended, POLLIN})) {
    }
    recorder_stop(&timing->recording);
    temp_release();
    return NULL;
}

static uint64_t nanoseconds_of(struct timeval time) {
    return clock_nanoseconds((struct timespec){time.tv_sec, time.tv_usec * 1000});
}

static struct usage usage_of_children_since(struct usage earlier) {
    struct rusage now = {0};
    getrusage(RUSAGE_CHILDREN, &now);
    return (struct usage){{nanoseconds_of(now.ru_utime) - earlier.times.user,
                           nanoseconds_of(now.ru_stime) - earlier.times.kernel},
                          (uint64_t)now.ru_nvcsw - earlier.voluntary,
                          (uint64_t)now.ru_nivcsw - earlier.involuntary};
}

static struct profile *watch(struct timing *timing, struct child *child) {
    struct usage earlier = usage_of_children_since((struct usage){0});
    pthread_t thread;
    int error = pthread_create(&thread, NULL, record, timing);
    child_wait(child);
    if (error != 0) {
        error_record("cannot start a thread: %s", strerror(error));
        return NULL;
    }
    eventfd_write(timing->has_ended, 1);
    pthread_join(thread, NULL);
    struct recording *recording = &timing->recording;
    struct usage usage = usage_of_children_since(earlier);
    return outcome_profile(recording,
                           recording->ended - recording->begun < timing->duration ? &usage : NULL);
}

struct profile *timed_run(const char *const *command, const struct recording_plan *plan,
                          uint64_t duration, bool keeps_output, int *status) {
    pthread_mutex_t stop_lock = PTHREAD_MUTEX_INITIALIZER;
    struct recording_plan own_plan = *plan;
    own_plan.stop_lock = &stop_lock;
    streams_reserve();
    struct child child;
    child_prepare(&child);
    child.wait_lock = &stop_lock;
    struct timing timing = {.duration = duration, .has_ended = eventfd(0, EFD_CLOEXEC)};
    struct profile *profile = NULL;
    if (recorder_open_for_child(&timing.recording, &own_plan)) {
        if (child_start(&child, command, (const char *[]){NULL})) {
            recorder_adopt(&timing.recording, child.pid, text_base_name(command[0]));
            streams_let_go(keeps_output);
            profile = watch(&timing, &child);
        }
        *status = child_exit_status(&child);
    }
    recorder_close(&timing.recording);
    close(timing.has_ended);
    return profile;
}
