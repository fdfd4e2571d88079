#include "unwind/image.h"

#include "base/assertion.h"
#include "base/compiler.h"
#include "base/system.h"
#include "unwind/locate.h"

#include <string.h>

static struct image *permanent;
static struct image **by_address;
static size_t permanent_count;
static bool is_ours_added;

void image_describe(const struct dl_phdr_info *loaded, struct image *image) {
    uintptr_t low = UINTPTR_MAX;
    uintptr_t high = 0;
    for (size_t i = 0; i < loaded->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &loaded->dlpi_phdr[i];
        if (header->p_type == PT_LOAD) {
            uintptr_t end = header->p_vaddr + header->p_memsz;
            low = header->p_vaddr < low ? header->p_vaddr : low;
            high = end > high ? end : high;
        }
    }
    *image = (struct image){.start = loaded->dlpi_addr + low,
                            .size = high > low ? high - low : 0,
                            .bias = loaded->dlpi_addr,
                            .headers = loaded->dlpi_phdr,
                            .header_count = loaded->dlpi_phnum,
                            .name = loaded->dlpi_name ? loaded->dlpi_name : ""};
    image->ours = image_holds(image, (uintptr_t)&permanent);
}

static int count_image(struct dl_phdr_info *loaded, size_t size, void *count) {
    (void)loaded, (void)size;
    ++*(size_t *)count;
    return 0;
}

static int add_permanent(struct dl_phdr_info *loaded, size_t size, void *capacity) {
    (void)size;
    struct image *image = &permanent[permanent_count];
    image_describe(loaded, image);
    size_t position = permanent_count++;
    for (; position > 0 && by_address[position - 1]->start > image->start; position--) {
        by_address[position] = by_address[position - 1];
    }
    by_address[position] = image;
    return permanent_count == *(size_t *)capacity;
}

void image_start(void) {
    /* Most programs fit here, and then nothing can fail. */
    enum { USUAL_COUNT = 256 };
    static struct image usual_images[USUAL_COUNT];
    static struct image *usual_order[USUAL_COUNT];
    permanent = usual_images;
    by_address = usual_order;

    size_t count = 0;
    dl_iterate_phdr(count_image, &count);
    void *memory = NULL;
    if (count > USUAL_COUNT &&
        (memory = system_map(count * (sizeof *permanent + sizeof(void *))))) {
        permanent = memory;
        by_address = (void *)(permanent + count);
    }
    size_t capacity = memory ? count : USUAL_COUNT;
    dl_iterate_phdr(add_permanent, &capacity);
    for (size_t i = 1; i < permanent_count; i++) {
        ASSERT(by_address[i - 1]->start <= by_address[i]->start);
    }
}

void image_keep_only_certain(void) {
    /* dlopen appends, so all that come before the loader itself came with the program. */
    const struct image *last = image_find_permanent(_r_debug.r_ldbase);
    size_t kept = 0;
    for (size_t i = 0; last && i < permanent_count; i++) {
        if (by_address[i] <= last) {
            by_address[kept++] = by_address[i];
        }
    }
    permanent_count = last ? kept : permanent_count;
}

static int add_if_ours(struct dl_phdr_info *loaded, size_t size, void *unused) {
    (void)unused;
    struct image image;
    image_describe(loaded, &image);
    /* image_keep_only_certain has made room, since it has dropped ours at least. */
    return image.ours && add_permanent(loaded, size, &(size_t){permanent_count + 1});
}

void image_add_ours(void) {
    is_ours_added = !image_find_ours() && dl_iterate_phdr(add_if_ours, NULL);
}

size_t image_leading_count(void) {
    return permanent_count - is_ours_added;
}

struct image *image_permanent_list(size_t *count) {
    *count = permanent_count;
    return permanent;
}

struct image *image_find_permanent(uintptr_t address) {
    struct image **first = by_address;
    if (UNLIKELY(permanent_count == 0)) {
        return NULL;
    }
    for (size_t count = permanent_count; count > 1; count -= count / 2) {
        first += first[count / 2]->start <= address ? count / 2 : 0;
    }
    return image_holds(*first, address) ? *first : NULL;
}

const struct image *image_find_ours(void) {
    return image_find_permanent((uintptr_t)&permanent);
}

/* The field is private, and moves from one glibc to the next. dlinfo would tell its value, but is
 * not safe here. So the field is found in the main program's record, where its value is known. */
size_t image_headers_field(void) {
    /* Every glibc has the field within this many words, and a record that is longer. */
    enum { WORDS_SEARCHED = 128 };
    const void *const *words = (const void *)_r_debug.r_map;
    for (size_t i = 0; words && permanent_count > 0 && i < WORDS_SEARCHED; i++) {
        if (words[i] == permanent[0].headers) {
            return i * sizeof *words;
        }
    }
    return 0;
}

/* Linkers put the program headers in the first page. Tools that add a segment afterwards, such as
 * BOLT and patchelf, move them to where only the loader can find them. */
static const Elf64_Phdr *find_headers(const struct library_location *library) {
    const Elf64_Ehdr *elf = (const void *)library->start;
    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0) {
        return NULL;
    }
    if (elf->e_phoff <= SYSTEM_SMALLEST_PAGE &&
        elf->e_phoff + elf->e_phnum * sizeof(Elf64_Phdr) <= SYSTEM_SMALLEST_PAGE) {
        return (const void *)(library->start + elf->e_phoff);
    }
    size_t field = image_headers_field();
    return field ? *(const Elf64_Phdr *const *)((const char *)library->entry + field) : NULL;
}

bool image_find_transient(uintptr_t address, struct image *image) {
    struct library_location library;
    const Elf64_Phdr *headers = locate_library(address, &library) ? find_headers(&library) : NULL;
    if (!headers) {
        return false;
    }
    struct dl_phdr_info loaded = {.dlpi_addr = library.bias,
                                  .dlpi_name = library.name,
                                  .dlpi_phdr = headers,
                                  .dlpi_phnum = ((const Elf64_Ehdr *)library.start)->e_phnum};
    image_describe(&loaded, image);
    return image_holds(image, address);
}

const Elf64_Phdr *image_header(const struct image *image, uint32_t type) {
    for (size_t i = 0; i < image->header_count; i++) {
        if (image->headers[i].p_type == type) {
            return &image->headers[i];
        }
    }
    return NULL;
}

size_t image_readable_bytes(const struct image *image, uintptr_t address, uint32_t flags) {
    flags |= PF_R;
    for (size_t i = 0; i < image->header_count; i++) {
        const Elf64_Phdr *header = &image->headers[i];
        uintptr_t offset = address - image->bias - header->p_vaddr;
        if (header->p_type == PT_LOAD && offset < header->p_memsz &&
            (header->p_flags & flags) == flags) {
            return header->p_memsz - offset;
        }
    }
    return 0;
}
