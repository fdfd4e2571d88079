#include "watch/sighting.h"

#include "formats/pprof_writer.h"
#include "support/error.h"

#include <inttypes.h>
#include <unistd.h>

static void lend_filters(struct dataset *dataset, const struct dataset *model) {
    dataset->focus = model->focus;
    dataset->ignore = model->ignore;
    dataset->wrappers = model->wrappers;
    dataset->suppressions = model->suppressions;
}

static bool take_profiles(struct sighting *sighting, struct family *family) {
    FOR_EACH (member, family->members) {
        struct profile *profile = family_member_profile(family, member, DUMP_COMMAND);
        if (!profile) {
            return false;
        }
        VECTOR_PUSH(sighting->dataset.profiles, profile);
        remarks_add(&sighting->remarks, profile);
    }
    return true;
}

static void find_sites(struct sighting *sighting) {
    const struct dataset *dataset = &sighting->dataset;
    sighting->leaks = leaks_find(&dataset->processes, &dataset->wrappers, &dataset->suppressions);
    sighting->heap_sites = heap_sites_find(&sighting->leaks);
    FOR_EACH (site, sighting->heap_sites) {
        VECTOR_PUSH(sighting->sites, {site->leak, site->where, site->example, site->holdings});
    }
    FOR_EACH (leak, sighting->leaks.sites) {
        if (leak->kind != SITE_HEAP) {
            VECTOR_PUSH(sighting->sites, {leak, leak->where, leak->example, leak->holdings});
        }
    }
    FOR_EACH (site, sighting->sites) {
        VECTOR_PUSH(sighting->order, site);
    }
}

static void free_profiles(struct sighting *sighting) {
    remarks_free(&sighting->remarks);
    lend_filters(&sighting->dataset, &(struct dataset){.wanted_type = NULL});
    dataset_free(&sighting->dataset);
    free(sighting);
}

struct sighting *sighting_take(struct family *family, const struct dataset *model) {
    struct sighting *sighting = NEW(struct sighting, 1);
    lend_filters(&sighting->dataset, model);
    sighting->dataset.loader.is_quiet = true;
    if (!take_profiles(sighting, family) ||
        !dataset_prepare(&sighting->dataset, DATASET_LATEST, NULL)) {
        free_profiles(sighting);
        return NULL;
    }
    find_sites(sighting);
    return sighting;
}

static const char *unused_name(int64_t pid) {
    for (unsigned number = 1;; number++) {
        const char *path = temp_format("heap.%" PRId64 ".watch%u.pb.gz", pid, number);
        if (access(path, F_OK) != 0) {
            return path;
        }
    }
}

const char *sighting_save(const struct sighting *sighting) {
    const char *first = NULL;
    size_t others = sighting->dataset.dumps.count - 1;
    FOR_EACH (dump, sighting->dataset.dumps) {
        const char *path = unused_name(dump->pid);
        if (!pprof_write_file(dump->profile, path)) {
            return temp_format("Not saved: %s", temp_printable(error_text()));
        }
        first = first ? first : path;
    }
    return others > 0
               ? temp_format("Saved %s, and %zu more for the other processes.", first, others)
               : temp_format("Saved %s.", first);
}

void sighting_free(struct sighting *sighting) {
    if (sighting) {
        heap_sites_free(&sighting->heap_sites);
        leaks_free(&sighting->leaks);
        free(sighting->sites.items);
        free(sighting->order.items);
        free_profiles(sighting);
    }
}
