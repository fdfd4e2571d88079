#include "serve/time_routes.h"

#include "analysis/dataset.h"
#include "base/clock.h"
#include "base/text.h"
#include "cpu/census.h"
#include "cpu/outcome.h"
#include "cpu/recorder.h"
#include "cpu/time_profile.h"
#include "render/thread_list.h"
#include "serve/query.h"
#include "serve/scrape_form.h"
#include "serve/scrape_series.h"
#include "support/error.h"

#define USUAL_SECONDS 30
#define MOST_HZ 1000
/* Each request has events of its own, and so adds to what the process pays. */
#define MOST_AT_ONCE 4

struct job {
    struct http_exchange *exchange;
    struct family *family;
    const char *name;
    struct recording_plan plan;
    uint64_t seconds;
    bool is_full, is_text;
    pid_vector roots;
};

static bool find_roots(struct job *job) {
    struct family *family = job->family;
    const struct member *only = NULL;
    pthread_mutex_lock(&family->lock);
    bool is_found = query_members(job->exchange, family, false, &only);
    FOR_EACH (member, family->members) {
        if (!only || member == only) {
            VECTOR_PUSH(job->roots, member->pid);
        }
    }
    pthread_mutex_unlock(&family->lock);
    job->plan.is_alone = only;
    return is_found;
}

static struct profile *record(const struct job *job) {
    struct recording recording;
    struct profile *profile = NULL;
    if (recorder_open(&recording, &job->plan, &job->roots)) {
        while (recorder_step(&recording, job->seconds * CLOCK_SECOND, (struct pollfd){-1}) &&
               !http_is_stopping(job->exchange) && !http_has_client_left(job->exchange)) {
        }
        recorder_stop(&recording);
        if (http_has_client_left(job->exchange)) {
            error_record("the client has closed its connection.");
        } else {
            profile = outcome_profile(&recording, NULL);
        }
    }
    recorder_close(&recording);
    return profile;
}

/* These two free the profile. */
static void send_text(const struct job *job, struct profile *profile) {
    FOR_EACH (comment, profile->comments) {
        if (text_after_prefix(*comment, WARNING_PREFIX)) {
            fprintf(job->exchange->body, "%s\n", *comment);
        }
    }
    struct dataset dataset = {.loader.is_quiet = true};
    VECTOR_PUSH(dataset.profiles, profile);
    if (dataset_prepare(&dataset, DATASET_LATEST, NULL)) {
        thread_list_write(job->exchange->body, series_latest(dataset.processes.items));
    }
    dataset_free(&dataset);
}

static void send_profile(const struct job *job, struct profile *profile) {
    scrape_form_demangle(profile);
    profile = job->is_full ? profile : scrape_series_next(NULL, profile);
    if (!query_send_profile(job->exchange, profile, temp_format("%s.pb.gz", job->name))) {
        http_refuse(job->exchange, 500, error_text());
    }
    profile_free(profile);
}

static void sample(const struct job *job, bool is_census) {
    struct profile *profile =
        is_census ? census_take(&job->roots, job->plan.is_alone, false) : record(job);
    if (!profile) {
        http_refuse(job->exchange, 503, error_text());
        return;
    }
    /* The lock guards the symbolizer, and the patterns that views compile. */
    pthread_mutex_lock(&job->family->lock);
    time_profile_add_lines(profile, &job->family->symbolizer);
    (job->is_text ? send_text : send_profile)(job, profile);
    pthread_mutex_unlock(&job->family->lock);
}

static bool read_query(struct job *job, bool is_census) {
    uint64_t hz = RECORDING_USUAL_HZ;
    uint64_t debug = 0;
    bool is_valid = query_switch(job->exchange, "full", &job->is_full) &&
                    (is_census ? query_number(job->exchange, "debug", 0, 2, &debug)
                               : query_seconds(job->exchange, &job->seconds) &&
                                     query_number(job->exchange, "sampling", 1, MOST_HZ, &hz));
    job->plan.hz = (unsigned)hz;
    job->is_text = debug > 0;
    return is_valid;
}

bool time_routes_answer(struct time_routes *routes, struct http_exchange *exchange) {
    static const char *const names[] = {[RECORD_EVENTS] = "profile",
                                        [RECORD_WALL] = "wall",
                                        [RECORD_WAITS] = "block",
                                        [RECORD_LOCKS] = "mutex",
                                        "threads"};
    size_t route = 0;
    while (route < COUNT_OF(names) &&
           strcmp(exchange->path, temp_format("/debug/pprof/%s", names[route])) != 0) {
        route++;
    }
    if (route == COUNT_OF(names)) {
        return false;
    }
    bool is_census = route > RECORD_LOCKS;
    struct job job = {exchange,
                      routes->family,
                      names[route],
                      {is_census ? RECORD_WAITS : (enum recording_kind)route, EVENT_CLOCK},
                      USUAL_SECONDS};
    if (read_query(&job, is_census) && find_roots(&job)) {
        if (routes->sampling++ >= MOST_AT_ONCE) {
            http_refuse(exchange, 503,
                        "4 requests are sampling the process already. Ask again when one is over.");
        } else {
            sample(&job, is_census);
        }
        routes->sampling--;
    }
    free(job.roots.items);
    return true;
}
