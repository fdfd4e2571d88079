#include "symbols/debug_search.h"

#include "base/text.h"
#include "support/error.h"
#include "symbols/download.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_BUILD_ID 64
#define MOST_REMEMBERED_WARNINGS 4096

const char *debug_search_spell_id(struct slice id) {
    char text[2 * LONGEST_BUILD_ID + 1] = "";
    for (size_t i = 0; i < id.size && i < LONGEST_BUILD_ID; i++) {
        snprintf(text + 2 * i, 3, "%02x", id.start[i]);
    }
    return temp_copy(text);
}

static bool is_hexadecimal(const char *id) {
    return strlen(id) > 2 && id[strspn(id, "0123456789abcdefABCDEF")] == '\0';
}

const char *debug_search_path_by_id(const char *directory, const char *id) {
    return is_hexadecimal(id) ? temp_format("%s/.build-id/%.2s/%s.debug", directory, id, id + 2)
                              : "";
}

const char *debug_search_directory_of(const char *path) {
    return temp_copy_bytes(path, (size_t)text_directory_length(path));
}

static void add_place(path_vector *places, const char *path) {
    FOR_EACH (known, *places) {
        if (strcmp(*known, path) == 0) {
            return;
        }
    }
    VECTOR_PUSH(*places, path);
}

/* Any part of a build tree may have been copied, so a/b/c is looked for as a/b/c, b/c and c. */
static void add_endings(path_vector *places, const char *directory, const char *path) {
    for (const char *ending = path; *(ending += strspn(ending, "/"));
         ending += strcspn(ending, "/")) {
        add_place(places, temp_format("%s%s", directory, ending));
    }
}

void debug_search_add_places(const struct debug_origin *origin, const char *recorded,
                             path_vector *places) {
    const char *root = origin->search->sysroot ? origin->search->sysroot : "";
    if (recorded[0] == '/') {
        add_place(places, temp_format("%s%s", root, recorded));
    }
    FOR_EACH (directory, origin->search->directories) {
        add_endings(places, temp_format("%s/", *directory), recorded);
    }
    add_endings(places, debug_search_directory_of(origin->path), recorded);
    /* What lies under .build-id is often a link, and a relative path starts from the file itself.
     */
    char resolved[PATH_MAX];
    if (realpath(origin->path, resolved)) {
        add_endings(places, debug_search_directory_of(resolved), recorded);
    }
    add_endings(places, temp_format("%s%s", root, debug_search_directory_of(origin->mapping->path)),
                recorded);
    add_endings(places, temp_format("%s" DEBUG_SEARCH_SYSTEM_DIRECTORY "/", root), recorded);
    add_place(places, recorded);
}

const char *debug_search_download(const char *id, const char *subject) {
    return is_hexadecimal(id) ? download_debug_file(id, subject) : "";
}

void debug_search_warn(const char *format, ...) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct string_pool printed;
    va_list arguments;
    va_start(arguments, format);
    const char *text = temp_format_list(format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    if (!string_pool_find(&printed, text)) {
        if (printed.strings.count == MOST_REMEMBERED_WARNINGS) {
            string_pool_free(&printed);
        }
        error_warn("%s", string_pool_add(&printed, text));
    }
    pthread_mutex_unlock(&lock);
}
