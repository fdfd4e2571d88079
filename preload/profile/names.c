#include "profile/names.h"

#include "base/frame.h"
#include "base/system.h"
#include "base/text.h"
#include "profile/perf_map.h"
#include "profile/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define LOADERS_NAME_FOR_VDSO "linux-vdso.so.1"

struct naming {
    const struct names_view *view;
    struct arena *arena;
    const struct snapshot_module *module;
    struct symbol_query *queries;
    bool read_failed;
    bool open_failed; /* for a passing reason, so the file may well be there */
    char path[2 * PATH_MAX];
};

void names_format_build_id(const struct module_build *build, char *text) {
    *text = '\0';
    for (size_t i = 0; i < build->id_size; i++) {
        text_format(text + 2 * i, 3, "%02x", build->id[i]);
    }
}

static bool PRINTF_LIKE(3, 4)
    open_if_same_build(struct naming *naming, struct elf_file *file, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool whole = text_format_list(naming->path, sizeof naming->path, format, arguments);
    va_end(arguments);
    int error =
        whole ? elf_file_open(file, naming->path, naming->arena, &naming->read_failed) : -ENOENT;
    if (error < 0) {
        naming->open_failed |=
            error == -EMFILE || error == -ENFILE || error == -ENOMEM || error == -EIO;
        return false;
    }
    if (!elf_file_matches(file, naming->module->module)) {
        elf_file_close(file);
        return false;
    }
    return true;
}

static bool use_table(const struct naming *naming, const struct elf_file *file, uint32_t type) {
    return symbols_look_up(file, type, naming->queries, naming->module->frame_count);
}

static bool use_debug_file(const struct naming *naming, struct elf_file *file) {
    bool used = use_table(naming, file, SHT_SYMTAB);
    elf_file_close(file);
    return used;
}

static bool use_build_id_file(struct naming *naming) {
    char id[NAMES_BUILD_ID_CAPACITY];
    names_format_build_id(&naming->module->module->build, id);
    struct elf_file file;
    return id[0] &&
           open_if_same_build(naming, &file, "%s" DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug",
                              naming->view->root, id, id + 2) &&
           use_debug_file(naming, &file);
}

/* Looks where gdb does for the file that .gnu_debuglink names. */
static bool use_linked_file(struct naming *naming, const struct elf_file *stripped) {
    static const char *const directories[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_DIRECTORY, ""}};
    const Elf64_Shdr *section = elf_file_named_section(stripped, ".gnu_debuglink");
    const char *name =
        section ? elf_file_read(stripped, section->sh_offset, section->sh_size) : NULL;
    const char *path = naming->module->path;
    int directory_length = text_directory_length(path);
    for (size_t i = 0; name && i < COUNT_OF(directories); i++) {
        struct elf_file file;
        if (open_if_same_build(naming, &file, "%s%s%.*s%s%s", naming->view->root, directories[i][0],
                               directory_length, path, directories[i][1], name) &&
            use_debug_file(naming, &file)) {
            return true;
        }
    }
    return false;
}

/* Returns the kernel's name for the file that is mapped at `address`, which follows renames and
 * does not depend on the working directory. Returns NULL if there is none. */
static const char *mapped_path(struct naming *naming, uint64_t address) {
    enum { CHUNK = 16384 };
    char start[24];
    text_format(start, sizeof start, "\n%08lx-", address & ~(getauxval(AT_PAGESZ) - 1));
    text_format(naming->path, sizeof naming->path, "%s/maps", naming->view->directory);
    char *text = ARENA_NEW(naming->arena, char, CHUNK + 2);
    int descriptor = text ? system_open(naming->path, O_RDONLY) : -1;
    if (descriptor < 0) {
        return NULL;
    }
    char *line = NULL;
    text[0] = '\n';
    /* Each round drops the last, partial line and reads it again in the next. */
    for (uint64_t offset = 0; !line;) {
        ssize_t size = system_read_at(descriptor, text + 1, CHUNK, offset);
        char *end = size > 0 ? memrchr(text + 1, '\n', (size_t)size) : NULL;
        if (!end) {
            break;
        }
        *end = '\0';
        offset += (uint64_t)(end - text);
        line = strstr(text, start);
    }
    system_close(descriptor);
    if (!line) {
        return NULL;
    }
    *strchrnul(line + 1, '\n') = '\0';
    return strchr(line, '/');
}

static bool open_loaded_file(struct naming *naming, struct elf_file *file) {
    const struct names_view *view = naming->view;
    const struct module *module = naming->module->module;
    if (open_if_same_build(naming, file, "%s%s", view->root, naming->module->path)) {
        return true;
    }
    if (!view->directory) {
        return false;
    }
    /* This link leads to the program even after it has been deleted. */
    if (module->id == FRAME_MAIN_MODULE &&
        open_if_same_build(naming, file, "%s/exe", view->directory)) {
        return true;
    }
    const char *path = mapped_path(naming, module->bias + module->segments[0].address);
    return path && open_if_same_build(naming, file, "%s%s", view->root, path);
}

static bool name_module(struct naming *naming) {
    size_t count = 0;
    for (struct snapshot_frame *known = naming->module->frames; known;
         known = known->next_in_module) {
        naming->queries[count++] =
            (struct symbol_query){frame_address(known->frame), &known->name, &known->folded_with};
    }
    symbols_sort(naming->queries, count);

    struct elf_file file;
    if (!open_loaded_file(naming, &file)) {
        return use_build_id_file(naming);
    }
    /* The exported names alone leave offsets that a debug file would have named. */
    naming->open_failed = false;
    bool named = use_table(naming, &file, SHT_SYMTAB) || use_build_id_file(naming) ||
                 use_linked_file(naming, &file) ||
                 (use_table(naming, &file, SHT_DYNSYM) && !naming->open_failed);
    elf_file_close(&file);
    return named;
}

bool names_resolve_module(const struct snapshot_module *module, const struct names_view *view,
                          struct arena *arena) {
    if (strcmp(module->path, LOADERS_NAME_FOR_VDSO) == 0) {
        for (struct snapshot_frame *known = module->frames; known; known = known->next_in_module) {
            known->name = "[vdso]";
        }
        return true;
    }
    struct naming naming = {view, arena, module,
                            ARENA_NEW(arena, struct symbol_query, module->frame_count)};
    return !naming.queries || module->frame_count == 0 ||
           (name_module(&naming) && !naming.read_failed);
}

uint32_t names_resolve(struct snapshot *snapshot, const struct names_view *view) {
    uint32_t unnamed = 0;
    TABLE_FOR_EACH (const struct snapshot_module, module, snapshot->modules) {
        unnamed += !names_resolve_module(module, view, snapshot->arena);
    }
    perf_map_name_frames(snapshot, view->root);
    return unnamed;
}
