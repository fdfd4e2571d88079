#include "serve/routes.h"

#include "base/quantity.h"
#include "cli/inputs.h"
#include "formats/pprof_writer.h"
#include "formats/read.h"
#include "model/merge.h"
#include "render/markup.h"
#include "render/report.h"
#include "serve/metrics.h"

#include <malloc.h>
#include <pthread.h>
#include <string.h>

#define MOST_SECONDS 3600
#define MOST_WAITING 32
#define HTML "text/html; charset=utf-8"
#define SERVED "/debug/pprof/heap, /debug/pprof/allocs, /metrics and the report at /"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void endpoints_lock(void) {
    pthread_mutex_lock(&lock);
}

void endpoints_unlock(void) {
    names_forget();
    pthread_mutex_unlock(&lock);
}

bool endpoints_prepare(struct endpoints *endpoints, const struct request *request, pid_t root) {
    /* The threads take turns, so an arena for each would only hold memory. */
    mallopt(M_ARENA_MAX, 1);
    endpoints->request = request;
    endpoints->family = (struct family){
        .root = root, .symbolizer = {.search = &endpoints->search, .skips_runtimes = true}};
    return inputs_debug_search(request, &endpoints->search);
}

struct job {
    struct http_exchange *exchange;
    struct endpoints *endpoints;
    const struct member *only;
    const char *default_type;
    byte_vector earlier; /* the first snapshot of two, as a file */
};

/* Reads the processes, and runs `step`. False if it has made the answer an error. */
static bool run_step(struct job *job, bool with_blocks, bool (*step)(struct job *)) {
    struct family *family = &job->endpoints->family;
    const char *wanted = http_parameter(job->exchange, "pid");
    pid_t pid = 0;
    if (wanted && !proc_parse_pid(wanted, &pid)) {
        http_refuse(job->exchange, 400, "pid must be a process id.");
        return false;
    }
    endpoints_lock();
    if (!family_refresh(family, with_blocks)) {
        http_refuse(job->exchange, 503, error_text());
    } else if (!(job->only = family_find(family, pid)) && wanted) {
        http_refuse(job->exchange, 404,
                    "That is none of the profiled processes. /debug/pprof/ lists them.");
    } else if (!step(job)) {
        http_refuse(job->exchange, 500, error_text());
    }
    endpoints_unlock();
    return job->exchange->status == 200;
}

static bool take_earlier(struct job *job) {
    struct profile *profile = family_profile(&job->endpoints->family, job->only);
    bool taken = profile && pprof_write(profile, &job->earlier);
    profile_free(profile);
    return taken;
}

/* Frees `later`. */
static struct profile *difference(struct profile *later, const byte_vector *earlier_file) {
    struct profile *earlier = read_profile_from_copy(earlier_file, "the first snapshot");
    struct merge merge = {0};
    if (earlier) {
        /* The comments would date it from the start of the process. */
        later->comments.count = 0;
        merge_add(&merge, later, (const int[]){1, 1, 1, 1}, FAMILY_TYPE_COUNT);
        merge_add(&merge, earlier, (const int[]){-1, -1, -1, -1}, FAMILY_TYPE_COUNT);
        merge.sum->duration = later->time - earlier->time;
    }
    profile_free(earlier);
    profile_free(later);
    return merge_finish(&merge);
}

static bool send_profile(struct job *job) {
    struct profile *profile = family_profile(&job->endpoints->family, job->only);
    profile = profile && job->earlier.count > 0 ? difference(profile, &job->earlier) : profile;
    if (!profile) {
        return false;
    }
    profile->default_type = names_of(job->default_type);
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
    if (!text) {
        run_step(job, false, send_profile);
        return;
    }
    if (!quantity_parse_count(text, &seconds) || seconds == 0 || seconds > MOST_SECONDS) {
        http_refuse(job->exchange, 400, "seconds must be a whole number from 1 to 3600.");
        return;
    }
    if (job->endpoints->waiting++ >= MOST_WAITING) {
        http_refuse(job->exchange, 503, "32 requests are waiting out their seconds already.");
    } else if (run_step(job, false, take_earlier)) {
        if (http_wait(job->exchange, (unsigned)seconds)) {
            run_step(job, false, send_profile);
        } else {
            http_refuse(job->exchange, 503, "The server is stopping.");
        }
    }
    job->endpoints->waiting--;
    free(job->earlier.items);
}

static bool send_metrics(struct job *job) {
    struct family_totals totals = family_add_up(&job->endpoints->family, job->only);
    job->exchange->type = METRICS_TYPE;
    metrics_write(job->exchange->body, &totals);
    return true;
}

static bool send_report(struct job *job) {
    struct family *family = &job->endpoints->family;
    struct inputs inputs = {.is_symbolized = true};
    bool ready = family->members.count > 0 || FAIL("the processes have ended");
    FOR_EACH (member, family->members) {
        struct profile *profile = NULL;
        if (ready && (!job->only || member == job->only) &&
            (ready = (profile = family_member_profile(family, member)))) {
            VECTOR_PUSH(inputs.profiles, profile);
        }
    }
    if ((ready = ready && inputs_prepare(&inputs, job->endpoints->request, INPUTS_LATEST))) {
        job->exchange->type = HTML;
        report_write(job->exchange->body, &inputs.processes,
                     &(struct report_options){inputs.type, &inputs.wrappers, &inputs.suppressions,
                                              REPORT_USUAL_LIMIT});
    }
    inputs_free(&inputs);
    return ready;
}

static void list_processes(FILE *out, const char *word, const void *context) {
    (void)word;
    const struct family *family = context;
    FOR_EACH (member, family->members) {
        fprintf(out, "<li><a href=\"/?pid=%d\">%d</a> %s\n", member->pid, member->pid,
                markup_text(names_printable(member->copy.summary.identity.command)));
    }
}

static bool send_index(struct job *job) {
    job->exchange->type = HTML;
    markup_expand(job->exchange->body, ASSET_INDEX_HTML, list_processes, &job->endpoints->family);
    return true;
}

void endpoints_answer(struct http_exchange *exchange, void *context) {
    struct job job = {.exchange = exchange, .endpoints = context};
    if (strcmp(exchange->path, "/debug/pprof/heap") == 0) {
        serve_profile(&job, "inuse_space");
    } else if (strcmp(exchange->path, "/debug/pprof/allocs") == 0) {
        serve_profile(&job, "alloc_space");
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
}
