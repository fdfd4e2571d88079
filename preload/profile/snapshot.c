#include "profile/snapshot.h"

#include "base/frame.h"
#include "profile/birth.h"

#include <errno.h>
#include <string.h>

#define RECENT_BITS 11

struct recent_frame {
    uint64_t frame;
    uint32_t number;
};

/* The cohorts of one site of the ledger. Most sites have only one. */
struct site_cohorts {
    struct snapshot_cohort first, *last; /* `last` is NULL once a row has taken them */
    UT_hash_handle hh;
};

struct further_cohort {
    struct snapshot_cohort cohort;
    UT_hash_handle hh;
};

struct reading {
    struct snapshot *snapshot;
    struct listed_site *site; /* the one that is being read */
    struct reader_stack *stack;
    ledger_ref stack_ref;
    bool is_damaged, wants_history;
    struct recent_frame *recent_frames; /* by hash, in front of the table */
    struct further_cohort *further;
    struct snapshot_cohort *previous_cohort;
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

static NOINLINE struct snapshot_frame *intern_frame(struct snapshot *snapshot, uint64_t frame) {
    struct arena *arena = snapshot->arena;
    struct snapshot_frame *known;
    HASH_FIND(hh, snapshot->frames, &frame, sizeof frame, known);
    if (known || !(known = ARENA_NEW(arena, struct snapshot_frame, 1))) {
        return known;
    }
    known->frame = frame;
    known->number = HASH_COUNT(snapshot->frames);
    known->location = PROFILE_NONE;
    HASH_ADD(hh, snapshot->frames, frame, sizeof frame, known);
    if (frame_has_module(frame) && (known->module = intern_module(snapshot, frame_module(frame)))) {
        known->next_in_module = known->module->frames;
        known->module->frames = known;
        known->module->frame_count++;
    }
    return known;
}

static void change_stack(struct reading *state, ledger_ref ref) {
    site_list_end_stack(state->snapshot->sites);
    state->stack_ref = ref;
    state->is_damaged |= !reader_load_stack(state->snapshot->ledger, ref, state->stack);
    struct listed_stack *listed = &state->snapshot->sites->stack;
    listed->kept = state->stack->kept;
    listed->depth = state->stack->depth;
    for (uint32_t i = listed->kept; i < listed->depth; i++) {
        uint64_t frame = state->stack->frames[i];
        struct recent_frame *recent =
            &state->recent_frames[frame * HASH_MULTIPLIER >> (64 - RECENT_BITS)];
        if (UNLIKELY(recent->frame != frame || frame == 0)) {
            const struct snapshot_frame *known = intern_frame(state->snapshot, frame);
            *recent = (struct recent_frame){frame, known ? known->number : 0};
        }
        listed->frames[i] = recent->number;
    }
}

static void add_cell(void *context, uint32_t bin, int64_t bytes) {
    struct reading *state = context;
    site_list_add_cell(state->snapshot->sites, state->site, bin, bytes);
}

static uint64_t bytes_of(const struct site_cohorts *list) {
    uint64_t bytes = 0;
    for (const struct snapshot_cohort *cohort = list ? &list->first : NULL; cohort;
         cohort = cohort->next) {
        bytes += cohort->bytes;
    }
    return bytes;
}

static void add_site(void *context, const struct site_reading *reading) {
    struct reading *state = context;
    if (reading->stack != state->stack_ref) {
        change_stack(state, reading->stack);
    }
    struct listed_site *site = site_list_add(state->snapshot->sites, reading);
    struct site_cohorts *list = NULL;
    if (reading->values.live_bytes != 0) {
        HASH_FIND(hh, state->by_site, &reading->ref, sizeof reading->ref, list);
    }
    /* Blocks without their births would seem to have come at the last moment, like growth. */
    if (site && state->snapshot->summary.has_unfiled_blocks) {
        site->lacks_history |= bytes_of(list) < reading->values.live_bytes;
    }
    /* A damaged ledger may lead to one site twice. */
    if (site && list && list->last) {
        list->last->next = site->cohorts;
        site->cohorts = &list->first;
        list->last = NULL;
    }
    if ((state->site = site) && state->wants_history) {
        site->lacks_history |=
            !reader_visit_history(state->snapshot->ledger, reading, add_cell, state);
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
    struct site_cohorts *list;
    HASH_FIND(hh, state->by_site, &key.site, sizeof key.site, list);
    if (!list && (list = ARENA_NEW(arena, struct site_cohorts, 1))) {
        *list = (struct site_cohorts){{key}, &list->first};
        HASH_ADD(hh, state->by_site, first.key.site, sizeof key.site, list);
    }
    if (!list || memcmp(&list->first.key, &key, sizeof key) == 0) {
        return list ? &list->first : NULL;
    }
    struct further_cohort *further;
    HASH_FIND(hh, state->further, &key, sizeof key, further);
    if (!further && (further = ARENA_NEW(arena, struct further_cohort, 1))) {
        further->cohort.key = key;
        HASH_ADD(hh, state->further, cohort.key, sizeof key, further);
        list->last->next = &further->cohort;
        list->last = &further->cohort;
    }
    return further ? &further->cohort : NULL;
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
    *snapshot =
        (struct snapshot){.arena = arena, .ledger = ledger, .sites = site_list_create(arena)};
    struct reading state = {snapshot, .stack_ref = UINT32_MAX, .wants_history = now != 0};
    reader_summarise(ledger, &snapshot->summary);
    uint64_t origin = snapshot->summary.identity.clock_origin;
    if (snapshot->summary.has_history) {
        moments_choose(&snapshot->moments, bin_time(origin, now));
    }
    intern_module(snapshot, FRAME_MAIN_MODULE);
    state.recent_frames = ARENA_NEW(arena, struct recent_frame, 1 << RECENT_BITS);
    state.stack = ARENA_NEW(arena, struct reader_stack, 1);
    if (arena->failed) {
        return -ENOMEM;
    }
    /* The blocks come first. One that is freed meanwhile may then count twice at earlier moments,
     * which is safer than missing there: that would look like growth. */
    reader_visit_blocks(ledger, add_block, &state);
    if (!reader_visit_sites(ledger, add_site, &state) || state.is_damaged ||
        !reader_visit_modules(ledger, describe_module, snapshot) ||
        !read_resident_log(snapshot, ledger)) {
        return -EBADMSG;
    }
    struct reader_summary afterwards;
    reader_summarise(ledger, &afterwards);
    moments_drop_expired(&snapshot->moments, bin_time(origin, afterwards.latest_event));
    site_list_end_stack(snapshot->sites);
    snapshot->numbered_frames =
        ARENA_NEW(arena, struct snapshot_frame *, HASH_COUNT(snapshot->frames));
    if (arena->failed) {
        return -ENOMEM;
    }
    TABLE_FOR_EACH (struct snapshot_frame, frame, snapshot->frames) {
        snapshot->numbered_frames[frame->number] = frame;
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
