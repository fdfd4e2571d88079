#include "analysis/origin.h"

#include "analysis/callable.h"
#include "base/text.h"
#include "symbols/symbolizer.h"

#include <ctype.h>
#include <string.h>

/* The usual spellings of a checked malloc, and those of well-known libraries. */
#define C_FUNCTIONS                                                                                \
    "^(x|z|ztry|e|ck|s_|safe_|checked_|my_?|g_|g_try_|av_|ngx_|ruby_x|CRYPTO_|OPENSSL_|sqlite3_|"  \
    "Perl_safesys|je_|tc_|mi_)?(malloc|calloc|zalloc|realloc|reallocarray|strn?dup|memdup|"        \
    "v?asprintf|free)(0|64|z|_n|0_n|_usable)?([.].*)?$"                                            \
    "|^(_?Py(Mem|Object)_(Raw)?|sqlite3(Db|Mem)?)(Malloc|Calloc|Realloc|Free(NN)?$)|^_start$"
/* The same for mappings and threads. */
#define MAPPING_FUNCTIONS "^(x|safe_|checked_|my_?)(mmap|mremap|pthread_create)([.].*)?$"
/* Also as the type or the trait of a method. */
#define CXX_AND_RUST_FUNCTIONS                                                                     \
    "^operator new|^<?&?(mut )?(std|__gnu_cxx|__cxxabiv1|alloc|core|hashbrown|__rustc)::"          \
    "|^<[^:]* as (alloc|core|std)::|^<(str|\\[[^:]*\\])>::|^__(rust|rdl|rg)_"
#define GO_FUNCTIONS "^(runtime|strings|bytes)[.]|^_cgo_|[.]_(Cfunc_|C2func_|cgo_)"
/* Such as [truncated]. */
#define MARKERS "^\\[[a-z ]*\\]$"
#define FUNCTIONS                                                                                  \
    C_FUNCTIONS "|" MAPPING_FUNCTIONS "|" CXX_AND_RUST_FUNCTIONS "|" GO_FUNCTIONS "|" MARKERS

#define FILES "/include/(.*/)?c[+][+]/|^/rustc/|/library/(alloc|core|std)/src/"

/* Libraries of templates and Rust's crates have no file of their own at run time. */
#define DEPENDENCY_FILES "^/usr/(local/)?include/|/[.]?cargo/(registry|git)/"

#define PACKAGED_FILES "^(/usr)?/(s?bin|lib(32|64|exec)?)/"

/* These call every library from the same few functions, which therefore say nothing. */
#define INTERPRETERS "^(python|pypy|perl|ruby|php|php-fpm|node|nodejs|lua|luajit|java|tclsh)$"

struct library_facts {
    const char *path;
    bool has_lines, lacks_names, is_program, is_foreign;
};

bool origin_lacks_name(const struct frame *frame) {
    return *frame->library &&
           (profile_is_offset(frame->function) ||
            strncmp(frame->function, VIEW_UNNAMED_CODE, strlen(VIEW_UNNAMED_CODE)) == 0);
}

bool origin_is_packaged(const char *path) {
    static struct pattern packaged;
    return pattern_matches_constant(&packaged, PACKAGED_FILES, path);
}

bool origin_is_plugin(const char *library) {
    return strncmp(text_base_name(library), "lib", strlen("lib")) != 0;
}

static bool is_builtin_wrapper(const struct origins *origins, const struct frame *frame) {
    static struct pattern functions;
    static struct pattern files;
    return symbolizer_is_runtime(frame->library) ||
           (!origin_lacks_name(frame) &&
            pattern_recall(origins->view->memo, &functions, FUNCTIONS, frame->function)) ||
           pattern_recall(origins->view->memo, &files, FILES, frame->file);
}

/* Returns the program's name without its version: "python" for /usr/bin/python3.11. */
static const char *stem_of(const char *program) {
    const char *name = text_base_name(program);
    size_t length = strlen(name);
    while (length > 0 && strchr("0123456789.-", name[length - 1])) {
        length--;
    }
    return temp_copy_bytes(name, length);
}

/* Many programs are a small launcher around a library of the same name. A program outside the
 * system's directories may merely be named after the packaged library that it uses. */
static bool is_body_of_program(const char *library, const char *program) {
    const char *beginning = temp_format("lib%s", stem_of(program));
    const char *name = text_base_name(library);
    return strncmp(name, beginning, strlen(beginning)) == 0 &&
           !isalpha((unsigned char)name[strlen(beginning)]) &&
           (origin_is_packaged(program) || !origin_is_packaged(library));
}

static void gather_libraries(struct origins *origins) {
    FOR_EACH (frame, origins->view->frames) {
        uint32_t number =
            keyed_add(&origins->library_numbers, &frame->library, sizeof frame->library);
        VECTOR_EXTEND(origins->libraries, origins->library_numbers.count);
        struct library_facts *facts = &origins->libraries.items[number];
        facts->path = frame->library;
        facts->lacks_names = facts->lacks_names || origin_lacks_name(frame);
        /* Rust's standard library brings its lines into programs that have none of their own. */
        facts->has_lines =
            facts->has_lines || (*frame->file && !is_builtin_wrapper(origins, frame));
    }
}

static const struct library_facts *facts_of(const struct origins *origins, const char *library) {
    uint32_t number = keyed_find(&origins->library_numbers, &library, sizeof library);
    return number == KEYED_ABSENT ? NULL : &origins->libraries.items[number];
}

/* Outside the system's directories, a library is taken for the user's unless it was plainly built
 * in another way than the user builds. So is a plugin of a packaged program, since plugins have to
 * be installed among their host's files. */
static void judge_libraries(struct origins *origins) {
    const struct library_facts *program = facts_of(origins, origins->program);
    FOR_EACH (library, origins->libraries) {
        bool is_of_system =
            origin_is_packaged(library->path) &&
            !(origin_is_plugin(library->path) && origin_is_packaged(origins->program));
        bool built_elsewhere =
            !library->has_lines && (library->lacks_names || (program && program->has_lines));
        library->is_program =
            *library->path &&
            (library == program || is_body_of_program(library->path, origins->program));
        /* A name in brackets stands for the frames of a script, which are judged one by one. */
        library->is_foreign = *library->path && *library->path != '[' && !library->is_program &&
                              !symbolizer_is_runtime(library->path) &&
                              (is_of_system || built_elsewhere);
    }
}

static void rank_scripts(struct origins *origins) {
    for (size_t i = 0; i < origins->view->frames.count; i++) {
        const struct frame *frame = &origins->view->frames.items[i];
        enum script_rank rank = script_rank(origins->view, frame);
        if (rank == SCRIPT_NOT) {
            continue;
        }
        if (origins->wrappers && pattern_matches(origins->wrappers, frame->function)) {
            rank = SCRIPT_RUNTIME;
        }
        origins->ranks[i] = (uint8_t)rank;
        origins->of_frames[i] = rank >= SCRIPT_LAUNCHER  ? ORIGIN_USER
                                : rank > SCRIPT_STANDARD ? ORIGIN_DEPENDENCY
                                                         : ORIGIN_WRAPPER;
    }
}

struct origins origin_begin(const struct view *view, const struct pattern *wrappers) {
    static struct pattern interpreters;
    const struct profile *profile = view->profile;
    /* By pprof's convention, the first mapping is the program's. */
    const char *program = profile->mappings.count > 0 ? profile->mappings.items[0].path : "";
    struct origins origins = {.view = view,
                              .wrappers = wrappers,
                              .program = string_pool_add(view->strings, temp_printable(program)),
                              .of_frames = NEW(uint8_t, view->frames.count),
                              .ranks = NEW(uint8_t, view->frames.count)};
    rank_scripts(&origins);
    origins.program_is_interpreter =
        pattern_matches_constant(&interpreters, INTERPRETERS, stem_of(origins.program));
    gather_libraries(&origins);
    judge_libraries(&origins);
    return origins;
}

void origin_end(struct origins *origins) {
    keyed_free(&origins->library_numbers);
    free(origins->libraries.items);
    free(origins->of_frames);
    free(origins->ranks);
}

bool origin_is_foreign(const struct origins *origins, const char *library) {
    const struct library_facts *facts = facts_of(origins, library);
    return facts && facts->is_foreign;
}

bool origin_is_program(const struct origins *origins, const char *library) {
    const struct library_facts *facts = facts_of(origins, library);
    return facts && facts->is_program;
}

static enum origin judge_frame(const struct origins *origins, const struct frame *frame) {
    static struct pattern dependencies;
    const char *callable = callable_inlined_into(frame);
    const char *name = callable ? callable : frame->function;
    if ((!callable && is_builtin_wrapper(origins, frame)) ||
        symbolizer_is_runtime(frame->library) ||
        (origins->wrappers && pattern_matches(origins->wrappers, name))) {
        return ORIGIN_WRAPPER;
    }
    if (origin_is_foreign(origins, frame->library)) {
        return ORIGIN_LIBRARY;
    }
    if (origin_lacks_name(frame)) {
        return ORIGIN_UNNAMED;
    }
    return pattern_recall(origins->view->memo, &dependencies, DEPENDENCY_FILES, frame->file)
               ? ORIGIN_DEPENDENCY
               : ORIGIN_USER;
}

enum origin origin_of(struct origins *origins, uint32_t frame) {
    if (origins->of_frames[frame] == ORIGIN_NOT_YET_KNOWN) {
        origins->of_frames[frame] =
            (uint8_t)judge_frame(origins, &origins->view->frames.items[frame]);
    }
    return origins->of_frames[frame];
}
