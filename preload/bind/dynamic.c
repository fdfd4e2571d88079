#include "bind/dynamic.h"

#include "base/system.h"

#include <sys/auxv.h>
#include <sys/mman.h>

struct dynamic_tables dynamic_read(const struct image *image) {
    struct dynamic_tables tables = {0};
    const Elf64_Phdr *header = image_header(image, PT_DYNAMIC);
    const Elf64_Dyn *entry = header ? (const void *)(image->bias + header->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader adds the bias in place, unless the section is read-only. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *table = (const void *)(image_holds(image, value) ? value : value + image->bias);
        switch (entry->d_tag) {
        case DT_SYMTAB:
            tables.symbols = table;
            break;
        case DT_STRTAB:
            tables.names = table;
            break;
        case DT_GNU_HASH:
            tables.gnu_hash = table;
            break;
        case DT_HASH:
            tables.old_hash = table;
            break;
        case DT_RELA:
            tables.relocations = table;
            break;
        case DT_RELASZ:
            tables.relocation_count = value / sizeof(Elf64_Rela);
            break;
        case DT_RELACOUNT:
            tables.relative_count = value;
            break;
        default:
            break;
        }
    }
    return tables;
}

/* Finds the pages around `address` that have one protection. Returns a size of 0 if there are none.
 * The loader makes only whole pages read-only after it has relocated them. */
static struct dynamic_editor find_pages(const struct image *image, uintptr_t address) {
    uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
    struct dynamic_editor pages = {0};
    for (size_t i = 0; i < image->header_count; i++) {
        const Elf64_Phdr *header = &image->headers[i];
        uintptr_t start = image->bias + header->p_vaddr;
        uintptr_t end = start + header->p_memsz;
        uintptr_t first_page = start & ~page_mask;
        if (header->p_type == PT_GNU_RELRO && address >= start && address < (end & ~page_mask)) {
            return (struct dynamic_editor){first_page, (end & ~page_mask) - first_page, PROT_READ};
        }
        if (header->p_type != PT_LOAD || address < start || address >= end) {
            continue;
        }
        int protection = PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0);
        /* Where tables share a segment with code, the code must keep its protection as it is. */
        pages = header->p_flags & PF_X
                    ? (struct dynamic_editor){address & ~page_mask, page_mask + 1,
                                              protection | PROT_EXEC}
                    : (struct dynamic_editor){first_page, end - first_page, protection};
    }
    return pages;
}

static bool write_word(struct dynamic_editor *editor, const struct image *image, uintptr_t address,
                       uintptr_t value) {
    if (address % sizeof value != 0) {
        return false;
    }
    if (address - editor->start >= editor->size) {
        dynamic_finish(editor);
        struct dynamic_editor pages = find_pages(image, address);
        if (!(pages.protection & PROT_WRITE)) {
            if (pages.size == 0 ||
                system_protect(pages.start, pages.size, pages.protection | PROT_WRITE) < 0) {
                return false;
            }
            *editor = pages;
        }
    }
    /* A thread that reads the word meanwhile may take either value. */
    __atomic_store_n((uintptr_t *)address, value, __ATOMIC_RELAXED);
    return true;
}

bool dynamic_set_symbol(struct dynamic_editor *editor, const struct image *image,
                        const Elf64_Sym *symbol, uintptr_t value) {
    return write_word(editor, image, (uintptr_t)&symbol->st_value, value);
}

bool dynamic_set_reference(struct dynamic_editor *editor, const struct image *image,
                           const Elf64_Rela *relocation, uintptr_t value) {
    return write_word(editor, image, image->bias + relocation->r_offset, value);
}

void dynamic_finish(struct dynamic_editor *editor) {
    if (editor->size != 0) {
        system_protect(editor->start, editor->size, editor->protection);
    }
    *editor = (struct dynamic_editor){0};
}
