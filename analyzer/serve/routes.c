#include "serve/routes.h"

#include "analysis/dataset.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "formats/pprof_writer.h"
#include "model/merge.h"
#include "render/markup.h"
#include "render/report.h"
#include "scan/running_gauges.h"
#include "serve/metrics.h"
#include "serve/scrape_form.h"
#include "support/error.h"

#include <string.h>

#define MOST_SECONDS 3600
#define MOST_WAITING 32
#define HTML "text/html; charset=utf-8"
#define SERVED "/debug/pprof/heap, /debug/pprof/allocs, /metrics and the report at /"

struct job {
    struct http_exchange *exchange;
    struct routes *routes;
    const struct member *only;
    const char *default_type;
    bool is_full;            /* no rows are merged */
    struct profile *earlier; /* the first of the two that `seconds` subtracts */
};

/* Reads the processes, and runs `step`. Returns false if it has made the answer an error. */
static bool run_step(struct job *job, bool with_blocks, bool (*step)(struct job *)) {
    struct family *family = job->routes->family;
    const char *wanted = http_parameter(job->exchange, "pid");
    pid_t pid = 0;
    if (wanted && !proc_parse_pid(wanted, &pid)) {
        http_refuse(job->exchange, 400, "pid must be a process id.");
        return false;
    }
    pthread_mutex_lock(&family->lock);
    if (!family_refresh(family, with_blocks)) {
        http_refuse(job->exchange, 503, error_text());
    } else if (!(job->only = family_find(family, pid)) && wanted) {
        http_refuse(job->exchange, 404,
                    "That is none of the profiled processes. /debug/pprof/ lists them.");
    } else if (!step(job)) {
        http_refuse(job->exchange, 500, error_text());
    }
    pthread_mutex_unlock(&family->lock);
    return job->exchange->status == 200;
}

static struct profile *take_profile(const struct job *job) {
    struct profile *profile = family_profile(job->routes->family, job->only);
    if (profile) {
        /* A sum has the time of its first process, which may have ended long ago. */
        profile->header.time = (int64_t)clock_calendar();
    }
    return profile;
}

static bool take_earlier(struct job *job) {
    return (job->earlier = take_profile(job));
}

/* Frees `later`. */
static struct profile *difference(struct profile *later, struct profile *earlier) {
    struct merge merge = {0};
    /* The comments would date the difference from the start of the process. */
    later->comments.count = earlier->comments.count = 0;
    merge_add(&merge, later, (const int[]){1, 1, 1, 1}, SAMPLE_TYPES_SCRAPED);
    merge_add(&merge, earlier, (const int[]){-1, -1, -1, -1}, SAMPLE_TYPES_SCRAPED);
    merge.sum->header.duration = later->header.time - earlier->header.time;
    profile_free(later);
    return merge_finish(&merge);
}

/* It also forgets the series of processes that have ended. */
static struct scrape_series *series_for(const struct job *job) {
    struct routes *routes = job->routes;
    pid_t pid = job->only ? job->only->pid : 0;
    struct routes_series wanted = {pid};
    size_t kept = 0;
    FOR_EACH (scraped, routes->scraped) {
        if (scraped->pid == pid) {
            wanted = *scraped;
        } else if (scraped->pid == 0 || family_find(routes->family, scraped->pid)) {
            routes->scraped.items[kept++] = *scraped;
        } else {
            scrape_series_free(&scraped->series);
        }
    }
    routes->scraped.count = kept;
    VECTOR_PUSH(routes->scraped, wanted);
    return &routes->scraped.items[kept].series;
}

static bool send_profile(struct job *job) {
    struct profile *profile = take_profile(job);
    profile = profile && job->earlier ? difference(profile, job->earlier) : profile;
    if (!profile) {
        return false;
    }
    scrape_form_demangle(profile);
    if (!job->is_full) {
        profile = scrape_series_next(job->earlier ? NULL : series_for(job), profile);
    }
    profile->header.default_type = profile_own_string(profile, job->default_type);
    byte_vector file = {0};
    bool written = pprof_write(profile, &file);
    if (written) {
        job->exchange->type = "application/octet-stream";
        fwrite(file.items, 1, file.count, job->exchange->body);
    }
    free(file.items);
    profile_free(profile);
    return written;
}

static void serve_profile(struct job *job, const char *default_type) {
    const char *text = http_parameter(job->exchange, "seconds");
    uint64_t seconds = 0;
    job->default_type = default_type;
    const char *full = http_parameter(job->exchange, "full");
    if (full && !quantity_parse_switch(*full ? full : "1", &job->is_full)) {
        http_refuse(job->exchange, 400, "full must be 1 or 0.");
        return;
    }
    if (!text) {
        run_step(job, false, send_profile);
        return;
    }
    if (!quantity_parse_count(text, &seconds) || seconds == 0 || seconds > MOST_SECONDS) {
        http_refuse(job->exchange, 400, "seconds must be a whole number from 1 to 3600.");
        return;
    }
    if (job->routes->waiting++ >= MOST_WAITING) {
        http_refuse(job->exchange, 503, "32 requests are waiting out their seconds already.");
    } else if (run_step(job, false, take_earlier)) {
        if (http_wait(job->exchange, (unsigned)seconds)) {
            run_step(job, false, send_profile);
        } else {
            http_refuse(job->exchange, 503, "The server is stopping.");
        }
    }
    job->routes->waiting--;
    profile_free(job->earlier);
}

static bool send_metrics(struct job *job) {
    struct family_totals totals = family_add_up(job->routes->family, job->only);
    job->exchange->type = METRICS_TYPE;
    metrics_write(job->exchange->body, &totals);
    struct gauges gauges = running_gauges_add_up(job->routes->family, job->only);
    metrics_write_gauges(job->exchange->body, &gauges);
    return true;
}

static bool send_report(struct job *job) {
    struct family *family = job->routes->family;
    struct dataset dataset = {0};
    bool ready = family->members.count > 0 || FAIL("the processes have ended");
    FOR_EACH (member, family->members) {
        struct profile *profile = NULL;
        if (ready && (!job->only || member == job->only) &&
            (ready = (profile = family_member_profile(family, member)))) {
            VECTOR_PUSH(dataset.profiles, profile);
        }
    }
    if ((ready = ready && dataset_prepare(&dataset, DATASET_LATEST, NULL))) {
        job->exchange->type = HTML;
        report_write(job->exchange->body, &dataset.processes,
                     &(struct report_options){dataset.type, &dataset.wrappers,
                                              &dataset.suppressions, REPORT_USUAL_LIMIT});
    }
    dataset_free(&dataset);
    return ready;
}

static void list_processes(FILE *out, const char *word, const void *context) {
    (void)word;
    const struct family *family = context;
    FOR_EACH (member, family->members) {
        fprintf(out, "<li><a href=\"/?pid=%d\">%d</a> %s\n", member->pid, member->pid,
                markup_text(temp_printable(member->copy.summary.identity.command)));
    }
}

static bool send_index(struct job *job) {
    job->exchange->type = HTML;
    markup_expand(job->exchange->body, ASSET_INDEX_HTML, list_processes, job->routes->family);
    return true;
}

void routes_answer(struct http_exchange *exchange, void *context) {
    struct job job = {.exchange = exchange, .routes = context};
    if (strcmp(exchange->path, "/debug/pprof/heap") == 0) {
        serve_profile(&job, sample_type_name(SAMPLE_INUSE_SPACE));
    } else if (strcmp(exchange->path, "/debug/pprof/allocs") == 0) {
        serve_profile(&job, sample_type_name(SAMPLE_ALLOC_SPACE));
    } else if (strcmp(exchange->path, "/metrics") == 0) {
        run_step(&job, false, send_metrics);
    } else if (strcmp(exchange->path, "/") == 0) {
        run_step(&job, true, send_report);
    } else if (strcmp(exchange->path, "/debug/pprof/") == 0 ||
               strcmp(exchange->path, "/debug/pprof") == 0) {
        run_step(&job, false, send_index);
    } else {
        http_refuse(exchange, 404, "heapprof serves only " SERVED ".");
    }
    temp_release();
}

void routes_free(struct routes *routes) {
    FOR_EACH (scraped, routes->scraped) {
        scrape_series_free(&scraped->series);
    }
    free(routes->scraped.items);
}
