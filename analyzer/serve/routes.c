#include "serve/routes.h"

#include "analysis/dataset.h"
#include "base/clock.h"
#include "model/merge.h"
#include "page/assets.h"
#include "page/change_page.h"
#include "page/markup.h"
#include "page/report.h"
#include "scan/running_gauges.h"
#include "serve/metrics.h"
#include "serve/query.h"
#include "serve/scrape_form.h"
#include "support/error.h"

#include <string.h>

#define MOST_WAITING 32
#define HTML "text/html; charset=utf-8"
#define SERVED                                                                                     \
    "/debug/pprof/heap, /debug/pprof/allocs, /debug/pprof/profile, /metrics, the report at / and the others that /debug/pprof/ lists"

struct job {
    struct http_exchange *exchange;
    struct routes *routes;
    const struct member *only;
    const char *default_type;
    const char *name;        /* of the file that a browser saves */
    bool is_full;            /* no rows are merged */
    bool is_download;        /* a page is to be saved, and not shown */
    struct profile *earlier; /* the first of the two that `seconds` subtracts */
};

/* Reads the processes, and runs `step`. Returns false if it has made the answer an error. */
static bool run_step(struct job *job, bool with_blocks, bool (*step)(struct job *)) {
    struct family *family = job->routes->family;
    pthread_mutex_lock(&family->lock);
    if (query_members(job->exchange, family, with_blocks, &job->only) && !step(job)) {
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

static const char *file_name_of(const struct job *job, const char *extension) {
    return temp_format("%s%s%s.%s", job->name, job->only ? temp_format(".%d", job->only->pid) : "",
                       job->earlier ? ".change" : "", extension);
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
    bool written = query_send_profile(job->exchange, profile, file_name_of(job, "pb.gz"));
    profile_free(profile);
    return written;
}

/* Without `seconds`, it sends at once. */
static void send_when_due(struct job *job, bool with_blocks, bool (*send)(struct job *)) {
    uint64_t seconds = 0;
    if (!query_seconds(job->exchange, &seconds)) {
        return;
    }
    if (seconds == 0) {
        run_step(job, with_blocks, send);
        return;
    }
    if (job->routes->waiting++ >= MOST_WAITING) {
        http_refuse(job->exchange, 503, "32 requests are waiting out their seconds already.");
    } else if (run_step(job, false, take_earlier)) {
        if (http_wait(job->exchange, (unsigned)seconds)) {
            run_step(job, false, send);
        } else {
            http_refuse(job->exchange, 503, "The server is stopping.");
        }
    }
    job->routes->waiting--;
    profile_free(job->earlier);
}

static void serve_profile(struct job *job, const char *name, enum sample_type default_type) {
    job->name = name;
    job->default_type = sample_type_name(default_type);
    if (query_switch(job->exchange, "full", &job->is_full)) {
        send_when_due(job, false, send_profile);
    }
}

static bool send_metrics(struct job *job) {
    struct family_totals totals = family_add_up(job->routes->family, job->only);
    job->exchange->type = METRICS_TYPE;
    metrics_write(job->exchange->body, &totals);
    struct gauges gauges = running_gauges_add_up(job->routes->family, job->only);
    metrics_write_gauges(job->exchange->body, &gauges);
    return true;
}

static bool add_members(struct dataset *dataset, const struct job *job) {
    struct family *family = job->routes->family;
    bool ready = family->members.count > 0 || FAIL("the processes have ended");
    FOR_EACH (member, family->members) {
        struct profile *profile = NULL;
        if (ready && (!job->only || member == job->only) &&
            (ready = (profile = family_member_profile(family, member, DUMP_HTTP)))) {
            VECTOR_PUSH(dataset->profiles, profile);
        }
    }
    return ready;
}

static bool add_change(struct dataset *dataset, const struct job *job) {
    struct profile *later = take_profile(job);
    if (later) {
        VECTOR_PUSH(dataset->profiles, difference(later, job->earlier));
    }
    return later;
}

/* It quotes no source lines, since that would let a client read files on this machine. */
static bool send_page(struct job *job) {
    struct dataset dataset = {0};
    struct page_options options = {PAGE_USUAL_LIMIT};
    bool ready = (job->earlier ? add_change : add_members)(&dataset, job) &&
                 dataset_prepare(&dataset, DATASET_LATEST, NULL);
    if (job->is_download) {
        job->exchange->file_name = file_name_of(job, "html");
    } else {
        options.live_query = job->only ? temp_format("?pid=%d", job->only->pid) : "";
    }
    if (ready) {
        job->exchange->type = HTML;
        (job->earlier ? change_page_write_changes : report_write)(job->exchange->body, &dataset,
                                                                  &options);
    }
    dataset_free(&dataset);
    return ready;
}

static void serve_page(struct job *job) {
    job->name = "report";
    if (query_switch(job->exchange, "download", &job->is_download)) {
        send_when_due(job, true, send_page);
    }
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
        serve_profile(&job, "heap", SAMPLE_INUSE_SPACE);
    } else if (strcmp(exchange->path, "/debug/pprof/allocs") == 0) {
        serve_profile(&job, "allocs", SAMPLE_ALLOC_SPACE);
    } else if (strcmp(exchange->path, "/metrics") == 0) {
        run_step(&job, false, send_metrics);
    } else if (strcmp(exchange->path, "/") == 0) {
        serve_page(&job);
    } else if (strcmp(exchange->path, "/debug/pprof/") == 0 ||
               strcmp(exchange->path, "/debug/pprof") == 0) {
        run_step(&job, false, send_index);
    } else if (!time_routes_answer(&job.routes->time, exchange)) {
        http_refuse(exchange, 404, "heapprof serves only " SERVED ".");
    }
}

void routes_free(struct routes *routes) {
    FOR_EACH (scraped, routes->scraped) {
        scrape_series_free(&scraped->series);
    }
    free(routes->scraped.items);
}
