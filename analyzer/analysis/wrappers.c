#include "analysis/wrappers.h"

#include "symbols/symbolizer.h"

/* The usual spellings of a checked malloc, and those of well-known libraries. */
#define C_FUNCTIONS                                                                                \
    "^(x|z|ztry|e|ck|s_|safe_|checked_|my_?|g_|g_try_|av_|ngx_|ruby_x|CRYPTO_|OPENSSL_|sqlite3_|"  \
    "Perl_safesys|je_|tc_|mi_)?(malloc|calloc|zalloc|realloc|reallocarray|strn?dup|memdup|"        \
    "v?asprintf)(0|64|z|_n|0_n|_usable)?([.].*)?$"                                                 \
    "|^(_?Py(Mem|Object)_(Raw)?|sqlite3(Db|Mem)?)(Malloc|Calloc|Realloc)|^_start$"
/* Also as the type or the trait of a method. */
#define CXX_AND_RUST_FUNCTIONS                                                                     \
    "^operator new|^<?&?(mut )?(std|__gnu_cxx|__cxxabiv1|alloc|core|hashbrown|__rustc)::"          \
    "|^<[^:]* as (alloc|core|std)::|^<(str|\\[[^:]*\\])>::|^__(rust|rdl|rg)_"
#define GO_FUNCTIONS "^(runtime|strings|bytes)[.]"
/* Such as [truncated]. */
#define MARKERS "^\\[[a-z ]*\\]$"
#define FUNCTIONS C_FUNCTIONS "|" CXX_AND_RUST_FUNCTIONS "|" GO_FUNCTIONS "|" MARKERS

#define FILES "/include/(.*/)?c[+][+]/|^/rustc/|/library/(alloc|core|std)/src/"

/* Streams' buffers, locales, time zones, name services, the loader's records, cached thread stacks
 * and exit handlers. */
#define KEEPERS                                                                                    \
    "^_*(IO_.*doallocate|IO_doallocbuf|(new|set)locale|nl_|tzset|tzfile_|localtime|mktime|nss_|"   \
    "get(pw|gr)(nam|uid|gid)|dl_|dlm?open|dlerror|libc_dlopen|pthread_create|"                     \
    "(cxa_(thread_)?)?atexit|register_atfork|gconv_|(bind)?textdomain|setenv|strerror|backtrace)"  \
    "|^std::(ios_base::|locale::|io::stdio::|io::buffered::|sys::.*stack_overflow|"                \
    "thread::Thread::new)"

static bool is_builtin(const struct frame *frame) {
    static struct pattern functions;
    static struct pattern files;
    return symbolizer_is_runtime(frame->library) ||
           pattern_matches_constant(&functions, FUNCTIONS, frame->function) ||
           pattern_matches_constant(&files, FILES, frame->file);
}

bool wrappers_include(const struct frame *frame, const struct pattern *wrappers) {
    return is_builtin(frame) || pattern_matches(wrappers, frame->function);
}

bool wrappers_runtime_keeps(const struct view *view, const struct row *row) {
    static struct pattern keepers;
    for (uint32_t i = 0; i < row->depth; i++) {
        const struct frame *frame = &view->frames.items[row->frames[i]];
        if (!is_builtin(frame) || frame->function[0] == '[') {
            return false;
        }
        if (pattern_matches_constant(&keepers, KEEPERS, frame->function)) {
            return true;
        }
    }
    /* No code of the user's asked for it. */
    return true;
}
