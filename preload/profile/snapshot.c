#include "profile/snapshot.h"

#include "base/frame.h"
#include "profile/birth.h"

#include <errno.h>

/* The cohorts of one site of the ledger. */
struct site_cohorts {
    ledger_ref site;
    struct snapshot_cohort *first, *last;
    UT_hash_handle hh;
};

struct reading {
    struct snapshot *snapshot;
    const struct ledger *ledger;
    struct snapshot_site *site; /* the one that is being read */
    struct snapshot_cohort *cohorts, *previous_cohort;
    uint64_t previous_born;
    struct site_cohorts *by_site;
};

static struct snapshot_module *intern_module(struct snapshot *snapshot, uint32_t id) {
    struct arena *arena = snapshot->arena;
    struct snapshot_module *module;
    HASH_FIND(hh, snapshot->modules, &id, sizeof id, module);
    if (!module && (module = ARENA_NEW(arena, struct snapshot_module, 1))) {
        module->id = id;
        HASH_ADD(hh, snapshot->modules, id, sizeof id, module);
    }
    return module;
}

struct snapshot_frame *snapshot_intern_frame(struct snapshot *snapshot, uint64_t frame) {
    struct arena *arena = snapshot->arena;
    struct snapshot_frame *known;
    HASH_FIND(hh, snapshot->frames, &frame, sizeof frame, known);
    if (known || !(known = ARENA_NEW(arena, struct snapshot_frame, 1))) {
        return known;
    }
    known->frame = frame;
    known->location = PROFILE_NONE;
    HASH_ADD(hh, snapshot->frames, frame, sizeof frame, known);
    uint32_t id = frame_module(frame);
    if (id != FRAME_NO_MODULE && id != FRAME_MARKER_MODULE &&
        (known->module = intern_module(snapshot, id))) {
        known->next_in_module = known->module->frames;
        known->module->frames = known;
        known->module->frame_count++;
    }
    return known;
}

/* The list is newest first and the sites of a stack come together, so only its head is searched. */
static struct snapshot_site *intern_site(struct snapshot *snapshot,
                                         const struct site_reading *reading) {
    struct snapshot_site *site = snapshot->sites;
    for (; site && site->reading.frames == reading->frames; site = site->next) {
        if (site->reading.size_class == reading->size_class &&
            site->reading.rate == reading->rate && site->reading.kind == reading->kind) {
            reader_add_values(&site->reading.values, &reading->values);
            site->reading.size_rises += reading->size_rises;
            site->reading.size_falls += reading->size_falls;
            return site;
        }
    }
    bool is_new_stack = site == snapshot->sites;
    for (uint32_t i = 0; is_new_stack && i < reading->depth; i++) {
        snapshot_frame(snapshot, reading->frames[i]);
    }
    if ((site = ARENA_NEW(snapshot->arena, struct snapshot_site, 1))) {
        *site = (struct snapshot_site){*reading, .next = snapshot->sites};
        snapshot->sites = site;
    }
    return site;
}

static void add_cell(void *context, uint32_t bin, int64_t bytes) {
    struct reading *state = context;
    struct snapshot_cell *cell = ARENA_NEW(state->snapshot->arena, struct snapshot_cell, 1);
    if (cell) {
        *cell = (struct snapshot_cell){bin, bytes, state->site->cells};
        state->site->cells = cell;
    }
}

static uint64_t bytes_of(const struct site_cohorts *list) {
    uint64_t bytes = 0;
    for (const struct snapshot_cohort *cohort = list ? list->first : NULL; cohort;
         cohort = cohort->next) {
        bytes += cohort->bytes;
    }
    return bytes;
}

static void add_site(void *context, const struct site_reading *reading) {
    struct reading *state = context;
    struct snapshot_site *site = intern_site(state->snapshot, reading);
    struct site_cohorts *list;
    HASH_FIND(hh, state->by_site, &reading->ref, sizeof reading->ref, list);
    /* Blocks without their births would seem to have come at the last moment, like growth. */
    if (site && state->snapshot->summary.has_unfiled_blocks) {
        site->lacks_history |= bytes_of(list) < reading->values.live_bytes;
    }
    /* A damaged ledger may lead to one site twice. */
    if (site && list && list->first) {
        list->last->next = site->cohorts;
        site->cohorts = list->first;
        list->first = NULL;
    }
    if ((state->site = site)) {
        site->lacks_history |= !reader_visit_history(state->ledger, reading, add_cell, state);
    }
    if (reading->kind == SITE_HEAP) {
        reader_add_values(&state->snapshot->totals, &reading->values);
    }
    state->snapshot->has_mappings |=
        reading->kind == SITE_MAPPING || reading->kind == SITE_THREAD_STACK;
}

static void describe_module(void *context, const struct module *module, const char *path) {
    struct snapshot *snapshot = context;
    struct snapshot_module *wanted;
    HASH_FIND(hh, snapshot->modules, &module->id, sizeof module->id, wanted);
    if (wanted) {
        wanted->module = module;
        wanted->path = path;
    }
}

static struct snapshot_cohort *intern_cohort(struct reading *state,
                                             struct snapshot_cohort_key key) {
    struct arena *arena = state->snapshot->arena;
    struct snapshot_cohort *cohort;
    HASH_FIND(hh, state->cohorts, &key, sizeof key, cohort);
    if (cohort || !(cohort = ARENA_NEW(arena, struct snapshot_cohort, 1))) {
        return cohort;
    }
    cohort->key = key;
    HASH_ADD(hh, state->cohorts, key, sizeof key, cohort);
    ledger_ref site = key.site;
    struct site_cohorts *list;
    HASH_FIND(hh, state->by_site, &site, sizeof site, list);
    if (list) {
        list->last->next = cohort;
        list->last = cohort;
    } else if ((list = ARENA_NEW(arena, struct site_cohorts, 1))) {
        *list = (struct site_cohorts){site, cohort, cohort};
        HASH_ADD(hh, state->by_site, site, sizeof site, list);
    }
    return cohort;
}

static void add_block(void *context, const struct ledger_block *block) {
    struct reading *state = context;
    if (block->bytes == 0) {
        return;
    }
    uint64_t born = bin_time(state->snapshot->summary.identity.clock_origin, block->born);
    struct snapshot_cohort *cohort = state->previous_cohort;
    if (!cohort || cohort->key.site != block->site || born != state->previous_born) {
        struct snapshot_cohort_key key = {block->site,
                                          moments_after(&state->snapshot->moments, born),
                                          born - born % birth_step(born)};
        state->previous_born = born;
        state->previous_cohort = cohort = intern_cohort(state, key);
    }
    if (cohort) {
        cohort->bytes += block->bytes;
    }
}

/* Returns false if the ledger is damaged. */
static bool read_resident_log(struct snapshot *snapshot, const struct ledger *ledger) {
    const struct resident_log *log;
    if (!reader_find_resident_log(ledger, &log)) {
        return false;
    }
    if (log && (snapshot->resident =
                    ARENA_NEW(snapshot->arena, struct resident_reading, RESIDENT_LOG_CELLS))) {
        snapshot->resident_count = resident_log_read(log, snapshot->resident);
    }
    return true;
}

int snapshot_take(struct snapshot *snapshot, const struct ledger *ledger, uint64_t now,
                  struct arena *arena) {
    *snapshot = (struct snapshot){.arena = arena};
    struct reading state = {snapshot, ledger};
    reader_summarise(ledger, &snapshot->summary);
    uint64_t origin = snapshot->summary.identity.clock_origin;
    if (snapshot->summary.has_history) {
        moments_choose(&snapshot->moments, bin_time(origin, now));
    }
    intern_module(snapshot, FRAME_MAIN_MODULE);
    snapshot->recent_frames = ARENA_NEW(arena, struct snapshot_frame *, 1 << SNAPSHOT_RECENT_BITS);
    if (arena->failed) {
        return -ENOMEM;
    }
    /* The blocks come first. One that is freed meanwhile may then count twice at earlier moments,
     * which is safer than missing there: that would look like growth. */
    reader_visit_blocks(ledger, add_block, &state);
    if (!reader_visit_sites(ledger, add_site, &state) ||
        !reader_visit_modules(ledger, describe_module, snapshot) ||
        !read_resident_log(snapshot, ledger)) {
        return -EBADMSG;
    }
    struct reader_summary afterwards;
    reader_summarise(ledger, &afterwards);
    moments_drop_expired(&snapshot->moments, bin_time(origin, afterwards.latest_event));
    if (arena->failed) {
        return -ENOMEM;
    }
    TABLE_FOR_EACH (struct snapshot_module, module, snapshot->modules) {
        static const struct module unknown;
        /* The main program is added just after the ledger is made, and a kill may come between. */
        if (!module->module && !snapshot->summary.has_unfiled_part && module->frames) {
            return -EBADMSG;
        }
        module->path = module->module ? module->path : "unknown";
        module->module = module->module ? module->module : &unknown;
    }
    return 0;
}
