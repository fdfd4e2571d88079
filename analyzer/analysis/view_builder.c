#include "analysis/view_builder.h"

#include "analysis/row_facts.h"
#include "base/text.h"
#include "support/keyed.h"
#include "support/printable.h"
#include "support/progress.h"
#include "symbols/demangle.h"
#include "symbols/folded_code.h"

#include <inttypes.h>
#include <string.h>

/* A stack ends at a location that is dropped, or that had a dropped function inlined into it. */
enum { IN_FOCUS = 1, IGNORED = 2, LEFT_OUT = 4, DROPPED = 8, CUT = 16 };

struct span {
    uint32_t first, count;
    unsigned marks;
};

/* What must be left out of one mapping's frames so that they compare with the counterpart's. */
struct comparable {
    bool without_source;  /* only one of the two has inlined frames */
    bool without_offsets; /* they are different builds */
};

/* What is worked out from one string. It may be long and in any number of frames, so that is done
 * once. */
struct name {
    const char *shown;  /* in the views' pool */
    const char *symbol; /* the same, for a function: see struct frame */
    unsigned marks;
    bool is_dropped;
};

enum name_kind { NAME_OF_FUNCTION, NAME_AS_IT_IS };

struct builder {
    struct view *view;
    const struct view_options *options;
    struct keyed frame_numbers, name_numbers;
    VECTOR(struct name) names;
    VECTOR(uint32_t) location_frames;
    struct span *spans; /* by location */
    struct folded_counts folded;
};

static bool matches(const struct pattern *pattern, const char *text) {
    return pattern && pattern_matches(pattern, text);
}

static unsigned marks_of(const struct view_options *options, const char *text) {
    return (matches(options->focus, text) ? IN_FOCUS : 0U) |
           (matches(options->ignore, text) ? IGNORED : 0U) |
           (matches(options->hide, text) ? LEFT_OUT : 0U);
}

/* The text must stay where it is while the view is built. */
static struct name name_of(struct builder *builder, const char *text, enum name_kind kind) {
    const uintptr_t key[] = {(uintptr_t)text, kind};
    uint32_t number = keyed_add(&builder->name_numbers, key, sizeof key);
    if (number < builder->names.count) {
        return builder->names.items[number];
    }
    const struct view_options *options = builder->options;
    const char *shown = kind == NAME_AS_IT_IS  ? temp_printable(text)
                        : options->counterpart ? demangle_portable(text)
                                               : demangle_short(text);
    struct name name = {string_pool_add(options->strings, shown), EMPTY_STRING,
                        marks_of(options, shown)};
    /* The filters also see what has been cut from a name. */
    if (strlen(text) > PRINTABLE_LONGEST) {
        name.marks = marks_of(options, temp_escaped(text));
    }
    if (kind == NAME_OF_FUNCTION) {
        name.symbol = string_pool_add(options->strings, temp_bounded(text));
        name.is_dropped = options->dropped && dropped_frames_include(options->dropped, shown);
    }
    VECTOR_PUSH(builder->names, name);
    return name;
}

static const char *base_name_of(struct builder *builder, const struct mapping *mapping) {
    return text_base_name(name_of(builder, mapping->path, NAME_AS_IT_IS).shown);
}

/* Returns one for each mapping. The programs correspond whatever they are called, and the libraries
 * by their names. The caller frees the array. */
static struct comparable *comparable_parts(struct builder *builder) {
    const struct profile *profile = builder->view->profile;
    const struct profile *counterpart = builder->options->counterpart;
    struct comparable *comparables = NEW(struct comparable, profile->mappings.count);
    if (!counterpart) {
        return comparables;
    }
    struct keyed names = {0};
    VECTOR(const struct mapping *) others = {0};
    FOR_EACH (other, counterpart->mappings) {
        const char *name = base_name_of(builder, other);
        if (keyed_add(&names, name, strlen(name)) == others.count) {
            VECTOR_PUSH(others, other);
        }
    }
    for (size_t i = 0; i < profile->mappings.count; i++) {
        const struct mapping *own = &profile->mappings.items[i];
        const char *name = base_name_of(builder, own);
        uint32_t number = i == 0 ? 0 : keyed_find(&names, name, strlen(name));
        if (number < others.count) {
            const struct mapping *other = others.items[number];
            comparables[i] = (struct comparable){
                own->has_inlines != other->has_inlines,
                strncmp(own->build_id, other->build_id, PRINTABLE_LONGEST) != 0};
        }
    }
    keyed_free(&names);
    free(others.items);
    return comparables;
}

static void add_frame(struct builder *builder, struct span *span, struct name function,
                      struct name file, struct name library, int64_t line) {
    struct frame frame = {function.shown, file.shown, library.shown, line, function.symbol};
    uint32_t number = keyed_add(&builder->frame_numbers, &frame, sizeof frame);
    if (number == builder->view->frames.count) {
        VECTOR_PUSH(builder->view->frames, frame);
    }
    unsigned marks = function.marks | file.marks | library.marks;
    if (!(marks & LEFT_OUT)) {
        VECTOR_PUSH(builder->location_frames, number);
        span->count++;
    }
    span->marks |= marks;
}

/* Adds to the name that other functions have the same code, if they do. */
static struct name with_folding(struct builder *builder, const struct location *location,
                                struct name function) {
    if (location->folded) {
        const char *shown =
            folded_code_name(&builder->folded, builder->view->profile, location, function.shown);
        struct name whole = name_of(builder, shown, NAME_AS_IT_IS);
        function.shown = whole.shown;
        function.marks = whole.marks;
    }
    return function;
}

/* Returns the index that follows the location's outermost dropped line, or 0 if it has none. */
static uint32_t after_dropped_lines(struct builder *builder, const struct location *location) {
    const struct profile *profile = builder->view->profile;
    const struct dropped_frames *dropped = builder->options->dropped;
    for (uint32_t end = dropped ? location->line_count : 0; end > 0; end--) {
        const char *symbol = profile->lines.items[location->first_line + end - 1].function;
        if (name_of(builder, symbol, NAME_OF_FUNCTION).is_dropped) {
            return end;
        }
    }
    return 0;
}

/* Returns false unless the location is Python's or has its name from a perf map. */
static bool expand_script(struct builder *builder, const struct location *location,
                          struct span *span) {
    const struct line *line = location->mapping == PROFILE_NONE && location->line_count == 1
                                  ? &builder->view->profile->lines.items[location->first_line]
                                  : NULL;
    const char *library = !line                                                      ? NULL
                          : text_after_prefix(line->system_name, PYTHON_NAME_PREFIX) ? VIEW_PYTHON
                          : text_after_prefix(line->system_name, GENERATED_NAME_PREFIX)
                              ? GENERATED_CODE
                              : NULL;
    if (library) {
        struct name function = name_of(builder, line->function, NAME_AS_IT_IS);
        function.symbol = function.shown;
        add_frame(builder, span, function, name_of(builder, line->file, NAME_AS_IT_IS),
                  name_of(builder, library, NAME_AS_IT_IS), line->number);
    }
    return library != NULL;
}

static struct span expand(struct builder *builder, const struct location *location,
                          struct comparable comparable) {
    const struct profile *profile = builder->view->profile;
    const struct mapping *mapping =
        location->mapping == PROFILE_NONE ? NULL : &profile->mappings.items[location->mapping];
    struct name library = name_of(builder, mapping ? mapping->path : EMPTY_STRING, NAME_AS_IT_IS);
    struct span span = {.first = (uint32_t)builder->location_frames.count};
    if (expand_script(builder, location, &span)) {
        return span;
    }
    uint32_t count = location->line_count > 0 ? location->line_count : 1;
    uint32_t first = after_dropped_lines(builder, location);
    span.marks = first == count ? DROPPED : first > 0 ? CUT : 0;
    /* A dropped location keeps all its lines, for the stacks that begin with it. */
    first = comparable.without_source ? count - 1 : span.marks == DROPPED ? 0 : first;
    for (uint32_t i = first; i < count; i++) {
        struct line line = {
            .function = EMPTY_STRING, .system_name = EMPTY_STRING, .file = EMPTY_STRING};
        line = location->line_count > 0 ? profile->lines.items[location->first_line + i] : line;
        /* A served profile has its names demangled, and only the symbol has the parameters. */
        bool is_demangled =
            line.function != line.system_name &&
            strcmp(line.function, name_of(builder, line.system_name, NAME_OF_FUNCTION).shown) == 0;
        const char *symbol = *line.function && !is_demangled ? line.function : line.system_name;
        if (!*symbol) {
            symbol = mapping && *library.shown
                         ? temp_format("%s+0x%" PRIx64, text_base_name(library.shown),
                                       location->address - mapping->start + mapping->file_offset)
                         : temp_format("0x%" PRIx64, location->address);
        }
        struct name function = name_of(builder, symbol, NAME_OF_FUNCTION);
        if (comparable.without_offsets && profile_is_offset(function.symbol)) {
            symbol =
                temp_format(VIEW_UNNAMED_CODE "%s]",
                            location->mapping == 0 ? "the program" : text_base_name(library.shown));
            function = name_of(builder, symbol, NAME_OF_FUNCTION);
        }
        /* These two are not the time of any file. */
        bool is_outside =
            !mapping && (strcmp(symbol, KERNEL_FRAME) == 0 || strcmp(symbol, UNSAMPLED_FRAME) == 0);
        library = is_outside ? function : library;
        bool sourced = !comparable.without_source && *line.file;
        add_frame(builder, &span, with_folding(builder, location, function),
                  name_of(builder, sourced ? line.file : EMPTY_STRING, NAME_AS_IT_IS), library,
                  sourced ? line.number : 0);
    }
    return span;
}

static void expand_locations(struct builder *builder) {
    const struct profile *profile = builder->view->profile;
    struct comparable *comparables = comparable_parts(builder);
    builder->spans = NEW(struct span, profile->locations.count + 1);
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct location *location = &profile->locations.items[i];
        builder->spans[i] =
            expand(builder, location,
                   location->mapping == PROFILE_NONE ? (struct comparable){0}
                                                     : comparables[location->mapping]);
    }
    /* One more span is added, for samples that have no stack. */
    struct span *last = &builder->spans[profile->locations.count];
    struct name none = name_of(builder, EMPTY_STRING, NAME_AS_IT_IS);
    last->first = (uint32_t)builder->location_frames.count;
    add_frame(builder, last, name_of(builder, "[no stack]", NAME_OF_FUNCTION), none, none, 0);
    free(comparables);
}

/* Returns the innermost location that stays. Dropping begins only below a location that is wholly
 * kept. */
static uint32_t first_kept(const struct builder *builder, const struct sample *sample) {
    const struct profile *profile = builder->view->profile;
    bool below_kept = false;
    for (uint32_t i = *profile->header.drop_frames ? sample->depth : 0; i-- > 0;) {
        unsigned marks = builder->spans[profile->stacks.items[sample->first_location + i]].marks;
        if (below_kept && (marks & (DROPPED | CUT))) {
            return marks & CUT ? i : i + 1;
        }
        below_kept |= !(marks & (DROPPED | CUT));
    }
    return 0;
}

/* Returns the depth, or 0 if the filters leave the sample out. */
static uint32_t add_stack(struct builder *builder, const struct sample *sample) {
    struct view *view = builder->view;
    const struct profile *profile = view->profile;
    size_t first = view->stacks.count;
    unsigned marks = 0;
    const uint32_t no_stack = (uint32_t)profile->locations.count;
    const uint32_t *next =
        sample->depth > 0 ? &profile->stacks.items[sample->first_location] : &no_stack;
    const uint32_t *end = next + (sample->depth > 0 ? sample->depth : 1);
    for (next += first_kept(builder, sample); next < end; next++) {
        struct span span = builder->spans[*next];
        VECTOR_RESERVE(view->stacks, span.count);
        uint32_t *frames = view->stacks.items + view->stacks.count;
        view->stacks.count += span.count;
        for (uint32_t j = 0; j < span.count; j++) {
            frames[j] = builder->location_frames.items[span.first + j];
        }
        marks |= span.marks;
    }
    const struct pattern *focus = builder->options->focus;
    if ((marks & IGNORED) || (focus && focus->alternatives.count > 0 && !(marks & IN_FOCUS))) {
        view->stacks.count = first;
    }
    return (uint32_t)(view->stacks.count - first);
}

static void add_states(struct builder *builder) {
    struct view *view = builder->view;
    const char *key = string_pool_find(&view->profile->strings, LABEL_STATE);
    for (size_t i = 0; key && i < view->rows.count; i++) {
        struct row *row = &view->rows.items[i];
        const struct label *label = view_label(view, row, key);
        row->state =
            label && *label->text ? name_of(builder, label->text, NAME_AS_IT_IS).shown : NULL;
    }
}

void view_builder_build(struct view *view, const struct profile *profile,
                        const struct view_options *options) {
    *view = (struct view){.profile = profile,
                          .strings = options->strings,
                          .memo = options->memo,
                          .shown_depth = options->shown_depth};
    struct builder builder = {.view = view, .options = options};
    /* Another build may have folded more functions or fewer, so a comparison gives no counts. */
    if (!options->counterpart) {
        folded_code_read_counts(&builder.folded, profile);
    }
    expand_locations(&builder);
    folded_code_free_counts(&builder.folded);
    VECTOR_RESERVE(view->stacks, profile->stacks.count);
    VECTOR_RESERVE(view->rows, profile->samples.count);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        struct row row = {.depth = add_stack(&builder, sample),
                          .values = profile->values.items + i * profile->types.count,
                          .born = -1,
                          .notes =
                              sample->note_count ? &profile->notes.items[sample->first_note] : NULL,
                          .note_count = sample->note_count};
        if (row.depth > 0) {
            VECTOR_PUSH(view->rows, row);
        }
        if (i % 4096 == 0) {
            progress_show("Preparing", profile->title, i, profile->samples.count);
        }
    }
    const uint32_t *frames = view->stacks.items;
    FOR_EACH (row, view->rows) {
        row->frames = frames;
        frames += row->depth;
    }
    row_facts_add(view);
    add_states(&builder);
    keyed_free(&builder.frame_numbers);
    keyed_free(&builder.name_numbers);
    free(builder.names.items);
    free(builder.location_frames.items);
    free(builder.spans);
}
