#include "analysis/blame.h"

#include "analysis/callable.h"
#include "analysis/origin.h"
#include "base/text.h"

/* A stack, with what is needed to ask whose its frames are. */
struct walk {
    struct origins *origins;
    const struct row *row;
};

static const struct frame *frame_at(struct walk walk, uint32_t depth) {
    return &walk.origins->view->frames.items[walk.row->frames[depth]];
}

static enum origin origin_at(struct walk walk, uint32_t depth) {
    return origin_of(walk.origins, walk.row->frames[depth]);
}

/* Returns the depth of the innermost such frame, or the depth of the whole stack if it has none. */
static uint32_t innermost(struct walk walk, enum origin origin) {
    uint32_t depth = 0;
    while (depth < walk.row->depth && origin_at(walk, depth) != origin) {
        depth++;
    }
    return depth;
}

/* Returns the depth of the outermost frame beneath `caller` that is in somebody else's library, or
 * `caller` if there is none. */
static uint32_t library_entry(struct walk walk, uint32_t caller) {
    for (uint32_t depth = caller; depth-- > 0;) {
        if (origin_is_foreign(walk.origins, frame_at(walk, depth)->library)) {
            return depth;
        }
    }
    return caller;
}

static struct blame blame_frame(struct walk walk, uint32_t depth) {
    uint32_t entry = library_entry(walk, depth);
    struct blame blame = {depth, *frame_at(walk, depth),
                          entry < depth ? frame_at(walk, entry)->library : EMPTY_STRING};
    const char *callable = callable_inlined_into(&blame.where);
    if (callable) {
        blame.where.function = string_pool_add(walk.origins->view->strings, callable);
    }
    return blame;
}

static struct blame blame_library_function(struct walk walk, uint32_t depth) {
    return (struct blame){depth, *frame_at(walk, depth), frame_at(walk, depth)->library};
}

static struct blame blame_whole_library(struct walk walk, uint32_t depth) {
    const char *library = frame_at(walk, depth)->library;
    const char *name = string_pool_add(walk.origins->view->strings, text_base_name(library));
    return (struct blame){depth, {name, EMPTY_STRING, library, 0, name}, library};
}

/* Without any code of the user's, the stack is a library's own thread or constructor. The library
 * that allocated may have worked for another one, and may also have lent it the thread. */
static struct blame blame_among_libraries(struct walk walk, uint32_t allocating) {
    uint32_t chosen = allocating;
    const char *first = frame_at(walk, allocating)->library;
    for (uint32_t depth = allocating; depth < walk.row->depth; depth++) {
        if (origin_at(walk, depth) == ORIGIN_LIBRARY &&
            (frame_at(walk, depth)->library != first || frame_at(walk, chosen)->library == first)) {
            chosen = depth;
        }
    }
    return blame_whole_library(walk, chosen);
}

/* Returns the depth of the frame of the user's that is to blame, or the depth of the whole stack if
 * there is none. */
static uint32_t users_frame(struct walk walk) {
    uint32_t none = walk.row->depth;
    uint32_t named = innermost(walk, ORIGIN_USER);
    /* In a program that was installed from a registry, all code with lines looks like a
     * dependency. */
    if (named < none && *frame_at(walk, named)->file) {
        return named;
    }
    uint32_t unnamed = none;
    for (uint32_t depth = 0; depth < named; depth++) {
        enum origin origin = origin_at(walk, depth);
        if (origin == ORIGIN_DEPENDENCY) {
            return depth;
        }
        unnamed = origin == ORIGIN_UNNAMED && unnamed == none ? depth : unnamed;
    }
    return named < none ? named : unnamed;
}

/* An interpreter calls every library from the same few places, as a host does its plugins. */
static bool only_dispatches(struct walk walk, uint32_t caller, uint32_t callee) {
    return origin_is_program(walk.origins, frame_at(walk, caller)->library) &&
           (walk.origins->program_is_interpreter ||
            (origin_is_packaged(walk.origins->program) &&
             origin_is_plugin(frame_at(walk, callee)->library)));
}

/* Returns the depth of the innermost of the script's frames that rank highest, or the depth of the
 * whole stack if none can be blamed. */
static uint32_t scripts_frame(struct walk walk) {
    uint32_t none = walk.row->depth;
    uint32_t first[SCRIPT_USER + 1] = {0}; /* one more than the depth */
    for (uint32_t depth = none; depth-- > 0;) {
        first[origin_rank(walk.origins, walk.row->frames[depth])] = depth + 1;
    }
    first[SCRIPT_LAUNCHER] = first[SCRIPT_PACKAGE] != 0 ? 0 : first[SCRIPT_LAUNCHER];
    for (unsigned rank = SCRIPT_USER; rank > SCRIPT_RUNTIME; rank--) {
        if (first[rank] != 0) {
            return first[rank] - 1;
        }
    }
    return none;
}

static struct blame blame_row(struct walk walk) {
    uint32_t depth = scripts_frame(walk);
    if (depth < walk.row->depth) {
        return (struct blame){depth, *frame_at(walk, depth), EMPTY_STRING};
    }
    depth = users_frame(walk);
    if (depth == walk.row->depth) {
        uint32_t allocating = innermost(walk, ORIGIN_LIBRARY);
        return allocating < depth ? blame_among_libraries(walk, allocating) : blame_frame(walk, 0);
    }
    uint32_t entry = library_entry(walk, depth);
    if (entry == depth || origin_at(walk, entry) != ORIGIN_LIBRARY) {
        return blame_frame(walk, depth);
    }
    bool dispatches = only_dispatches(walk, depth, entry);
    if (origin_lacks_name(frame_at(walk, entry))) {
        return dispatches ? blame_whole_library(walk, entry) : blame_frame(walk, depth);
    }
    return dispatches || origin_at(walk, depth) == ORIGIN_UNNAMED
               ? blame_library_function(walk, entry)
               : blame_frame(walk, depth);
}

static bool is_heap(const struct view *view) {
    return profile_find_type(view->profile, sample_type_name(SAMPLE_ALLOC_SPACE)) >= 0 ||
           profile_find_type(view->profile, sample_type_name(SAMPLE_INUSE_SPACE)) >= 0;
}

static struct blame *blame_all(const struct view *view, const struct pattern *wrappers,
                               bool looks_through) {
    struct origins origins = origin_begin(view, wrappers);
    struct blame *blames = NEW(struct blame, view->rows.count);
    for (size_t i = 0; i < view->rows.count; i++) {
        struct walk walk = {&origins, &view->rows.items[i]};
        blames[i] =
            looks_through ? blame_row(walk) : (struct blame){0, *frame_at(walk, 0), EMPTY_STRING};
    }
    origin_end(&origins);
    return blames;
}

struct blame *blame_rows(const struct view *view, const struct pattern *wrappers) {
    return blame_all(view, wrappers, is_heap(view));
}

struct blame *blame_users_code(const struct view *view, const struct pattern *wrappers) {
    return blame_all(view, wrappers, true);
}

bool *blame_candidates(const struct view *view, const struct pattern *wrappers) {
    struct origins origins = origin_begin(view, wrappers);
    bool *candidates = NEW(bool, view->frames.count);
    for (uint32_t i = 0; i < view->frames.count; i++) {
        candidates[i] = origin_of(&origins, i) == ORIGIN_USER;
    }
    origin_end(&origins);
    return candidates;
}

static void cut(struct row *row, uint32_t depth) {
    row->frames += depth;
    row->depth -= depth;
}

void blame_cut_to_sites(struct view *view, const struct pattern *wrappers) {
    struct blame *blames = blame_users_code(view, wrappers);
    struct keyed renamed = {0};
    uint32_t first_renamed = (uint32_t)view->frames.count;
    for (size_t i = 0; i < view->rows.count; i++) {
        struct row *row = &view->rows.items[i];
        const struct frame *where = &blames[i].where;
        cut(row, blames[i].depth);
        if (where->function != view->frames.items[row->frames[0]].function) {
            uint32_t frame = first_renamed + keyed_add(&renamed, where, sizeof *where);
            if (frame == view->frames.count) {
                VECTOR_PUSH(view->frames, *where);
            }
            view->stacks.items[row->frames - view->stacks.items] = frame;
        }
    }
    keyed_free(&renamed);
    free(blames);
}

/* Returns the depth of the caller of the outermost wrapper that lies beneath the user's code, or 0
 * if there is no such wrapper. */
static uint32_t caller_of_wrappers(struct walk walk, const bool *is_wrapper) {
    uint32_t named = innermost(walk, ORIGIN_USER);
    uint32_t caller = named < walk.row->depth ? named : named - 1;
    while (caller > 0 && !is_wrapper[walk.row->frames[caller - 1]]) {
        caller--;
    }
    uint32_t next = caller;
    while (caller > 0 && next < named && origin_lacks_name(frame_at(walk, next))) {
        next++;
    }
    /* In a stripped program, the next name is that of libc's start-up code. */
    return next < walk.row->depth && origin_at(walk, next) != ORIGIN_WRAPPER ? next : caller;
}

void blame_cut_wrappers(struct view *view, const struct pattern *wrappers) {
    struct origins origins = origin_begin(view, wrappers);
    bool *is_wrapper = NEW(bool, view->frames.count);
    for (size_t i = 0; i < view->frames.count; i++) {
        is_wrapper[i] = pattern_matches(wrappers, view->frames.items[i].function);
    }
    FOR_EACH (row, view->rows) {
        cut(row, caller_of_wrappers((struct walk){&origins, row}, is_wrapper));
    }
    free(is_wrapper);
    origin_end(&origins);
}

bool blame_passes_over(const struct view *view, const char *function) {
    uint32_t frame = 0;
    while (frame < view->frames.count && view->frames.items[frame].function != function) {
        frame++;
    }
    if (frame == view->frames.count || !is_heap(view) || *function == '[') {
        return false;
    }
    struct origins origins = origin_begin(view, NULL);
    enum origin origin = origin_of(&origins, frame);
    origin_end(&origins);
    return origin == ORIGIN_WRAPPER || origin == ORIGIN_LIBRARY;
}
