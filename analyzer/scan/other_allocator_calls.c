/* A call from one object to another goes through a word of the caller's data that holds the
 * function's address. So this looks for such words. */
#include "scan/other_allocator_calls.h"

#include "base/text.h"
#include "support/temp.h"
#include "symbols/ranges.h"
#include "target/capture.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

/* A function that makes, resizes or frees blocks has one of the first in its name, and none of the
 * second. Those that only copy strings do no harm, since a string holds no block. */
static const char *const BLOCK_WORDS[] = {"alloc",   "free",   "memalign",        "_new",
                                          "_delete", "expand", "mi_heap_destroy", NULL};
static const char *const OTHER_WORDS[] = {"malloc_size", "usable_size", "good_size", "nallocx",
                                          "sallocx",     "stats",       "new_mode",  "register",
                                          "Malloc",      "_ZN",         "_trim",     NULL};

static bool has_any(const char *name, const char *const *words) {
    while (*words && !strstr(name, *words)) {
        words++;
    }
    return *words != NULL;
}

static bool handles_blocks(const char *name) {
    return text_after_prefix(name, "_Zn") || text_after_prefix(name, "_Zd") ||
           (has_any(name, BLOCK_WORDS) && !has_any(name, OTHER_WORDS));
}

static void list_functions(Elf *elf, uint64_t bias, range_vector *functions) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM
                             ? elf_getdata(section, NULL)
                             : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (name && symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
                handles_blocks(name)) {
                VECTOR_PUSH(*functions, {bias + symbol.st_value, bias + symbol.st_value + 1});
            }
        }
    }
    ranges_sort(functions);
}

/* Returns none if the file cannot be read. The map adds " (deleted)" to the path of one that was
 * replaced, so its successor is not taken for it. */
static range_vector read_functions(const struct still *still, const struct allocator_note *note) {
    range_vector functions = {0};
    const struct region *region = still_region_at(still, note->start);
    const char *root = capture_root_of_files(temp_format("/proc/%d", still->pid));
    int descriptor =
        region && region->path[0] == '/'
            ? open(temp_format("%s%s", root, region->path), O_RDONLY | O_CLOEXEC | O_NONBLOCK)
            : -1;
    if (descriptor >= 0) {
        elf_version(EV_CURRENT);
        Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
        list_functions(elf, note->bias, &functions);
        elf_end(elf);
        close(descriptor);
    }
    return functions;
}

static bool refers_to_any(const struct still *still, const struct region *region,
                          const range_vector *functions) {
    for (uint64_t page = 0; page < (region->end - region->start) / still->page_size; page++) {
        bool was_copied = region->copied[page / 64] >> page % 64 & 1;
        const uint64_t *words = (const void *)(region->bytes + page * still->page_size);
        for (size_t i = 0; was_copied && i < still->page_size / sizeof *words; i++) {
            if (ranges_find(functions, words[i])) {
                return true;
            }
        }
    }
    return false;
}

static const char *find_caller(const struct still *still, const struct allocator_note *note,
                               const range_vector *functions) {
    FOR_EACH (region, still->regions) {
        const char *name = text_base_name(region->path);
        if (region->bytes && region->path[0] == '/' && !region->is_shared &&
            (region->end <= note->start || region->start >= note->end) &&
            !text_after_prefix(name, "libheapprof") && refers_to_any(still, region, functions)) {
            return name;
        }
    }
    return NULL;
}

static bool wraps_jemalloc(const struct still *still) {
    FOR_EACH (region, still->regions) {
        if (text_after_prefix(text_base_name(region->path), "libheapprof-jemalloc")) {
            return true;
        }
    }
    return false;
}

const char *other_allocator_explain_direct_calls(const struct still *still,
                                                 struct other_allocator allocator) {
    range_vector functions = read_functions(still, allocator.note);
    if (functions.count == 0) {
        return temp_format("%s's file was replaced or cannot be read", allocator.name);
    }
    const char *caller = find_caller(still, allocator.note, &functions);
    free(functions.items);
    bool has_remedy = strcmp(allocator.name, "jemalloc") == 0 && !wraps_jemalloc(still);
    return caller ? temp_format("%s calls %s directly, where the library does not see it%s", caller,
                                allocator.name,
                                has_remedy ? ", so preload libheapprof-jemalloc.so instead" : "")
                  : NULL;
}
