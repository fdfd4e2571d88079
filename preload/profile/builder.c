#include "profile/builder.h"

#include "base/system.h"
#include "base/text.h"
#include "profile/locations.h"
#include "profile/notes.h"
#include "profile/resident_facts.h"

struct row {
    int64_t values[SAMPLE_TYPE_COUNT + 1]; /* the last is mapped_space */
    struct label labels[LABEL_COUNT + 1];  /* the one more is the thread or the kind */
    ledger_ref thread_ref;
    char thread[TEXT_ESCAPED_CAPACITY(SYSTEM_THREAD_NAME_SIZE)];
    struct note notes[NOTES_MOST];
    struct sink_sample sample;
};

static int64_t signed_value(uint64_t value) {
    return value < INT64_MAX ? (int64_t)value : INT64_MAX;
}

static void add_label(struct row *row, enum label_kind kind, uint64_t number) {
    row->labels[row->sample.label_count++] =
        (struct label){LABELS[kind].type, "", LABELS[kind].unit, signed_value(number)};
}

static void add_thread(struct row *row, const struct snapshot *snapshot, ledger_ref ref) {
    if (ref != row->thread_ref) {
        row->thread_ref = ref;
        text_escape(row->thread, sizeof row->thread, reader_string(snapshot->ledger, ref));
    }
    if (*row->thread) {
        row->labels[row->sample.label_count++] = (struct label){LABEL_THREAD, row->thread, ""};
    }
}

static void set_values(struct row *row, const struct site_values *values) {
    row->values[SAMPLE_ALLOC_OBJECTS] = signed_value(values->allocated_objects);
    row->values[SAMPLE_ALLOC_SPACE] = signed_value(values->allocated_bytes);
    row->values[SAMPLE_INUSE_OBJECTS] = signed_value(values->live_objects);
    row->values[SAMPLE_INUSE_SPACE] = signed_value(values->live_bytes);
    row->values[SAMPLE_PEAK_SPACE] = signed_value(values->peak_bytes);
    row->values[SAMPLE_TEMP_OBJECTS] = signed_value(values->short_lived_objects);
    row->values[SAMPLE_TEMP_SPACE] = signed_value(values->short_lived_bytes);
    row->values[SAMPLE_BORN_SPACE] = row->values[SAMPLE_TYPE_COUNT] = 0;
}

static void add_site(struct profile_sink *sink, struct row *row, const struct listed_site *site,
                     const struct snapshot *snapshot) {
    row->sample.label_count = 0;
    /* The overflow site has no one size or rate, and says so with a size of 0. */
    uint32_t rate = site->reading.rate;
    add_label(row, LABEL_SIZE_CLASS, rate == 0 ? 0 : UINT64_C(1) << site->reading.size_class);
    if (rate != 0 && rate != snapshot->summary.period) {
        add_label(row, LABEL_RATE, rate);
    }
    enum site_kind kind = site->reading.kind;
    set_values(row, kind == SITE_HEAP ? &site->reading.values : &(struct site_values){0});
    if (kind != SITE_HEAP) {
        row->labels[row->sample.label_count++] =
            (struct label){LABEL_KIND, SITE_KIND_NAMES[kind], ""};
        row->values[SAMPLE_TYPE_COUNT] =
            site_kind_is_uncounted(kind) ? 0 : signed_value(site->reading.values.live_bytes);
    } else {
        add_thread(row, snapshot, site->reading.thread_name);
    }
    row->sample.note_count = notes_of_site(site, &snapshot->moments, row->notes);
    sink->add_sample(sink, &row->sample);
    row->sample.note_count = 0;
    row->sample.shared = row->sample.depth;

    /* Births get rows of their own, because a label that changes from dump to dump would keep
     * pprof's -base from cancelling the other values. */
    set_values(row, &(struct site_values){0});
    for (const struct snapshot_cohort *cohort = site->cohorts; cohort && kind == SITE_HEAP;
         cohort = cohort->next) {
        row->values[SAMPLE_BORN_SPACE] = signed_value(cohort->bytes);
        add_label(row, LABEL_BORN, cohort->key.born);
        sink->add_sample(sink, &row->sample);
        row->sample.label_count--;
    }
}

bool builder_build(struct snapshot *snapshot, const struct names_view *view,
                   const struct profile_facts *facts, struct profile_sink *sink) {
    uint32_t unnamed_modules = names_resolve(snapshot, view);
    struct row *row = ARENA_NEW(snapshot->arena, struct row, 1);
    if (!row) {
        return false;
    }
    row->sample = (struct sink_sample){NULL, row->values, row->labels, row->notes};
    const struct profile_header header = {.period_type = PERIOD_TYPE,
                                          .period = snapshot->summary.period,
                                          .time = signed_value(facts->time),
                                          .default_type = sample_type_name(SAMPLE_INUSE_SPACE),
                                          .drop_frames = "",
                                          .keep_frames = "",
                                          .documentation = ""};
    struct value_type types[SAMPLE_TYPE_COUNT + 1] = {[SAMPLE_TYPE_COUNT] = MAPPED_TYPE};
    memcpy(types, SAMPLE_TYPES, sizeof SAMPLE_TYPES);
    sink->begin(sink, &header, types, SAMPLE_TYPE_COUNT + snapshot->has_mappings);
    struct locations locations = {snapshot, sink};
    locations_add_mappings(&locations);
    for (const struct listed_site *site; (site = site_list_take(snapshot->sites));) {
        locations_of_stack(&locations, &snapshot->sites->stack, &row->sample);
        add_site(sink, row, site, snapshot);
    }
    if (snapshot->moments.count > 0) {
        sink->set_moments(sink, snapshot->moments.times, snapshot->moments.count);
    }
    comments_add(sink, &snapshot->summary, facts, unnamed_modules);
    resident_facts_add(sink, snapshot, facts);
    return !snapshot->arena->failed;
}
