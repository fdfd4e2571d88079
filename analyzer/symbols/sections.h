/* The sections of ELF files, as libdw needs them. */
#ifndef HEAPPROF_SYMBOLS_SECTIONS_H
#define HEAPPROF_SYMBOLS_SECTIONS_H

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Bytes that someone else owns. Without any, `start` is NULL. */
struct slice {
    const uint8_t *start;
    size_t size;
};

/* Returns `size` bytes from `offset` on, or none if they are not all there. */
struct slice slice_part(struct slice whole, uint64_t offset, uint64_t size);
struct slice slice_from(struct slice whole, uint64_t offset);
/* Returns the little-endian number of `size` bytes at `offset`, or 0 if it is not all there. */
uint64_t slice_number(struct slice whole, uint64_t offset, size_t size);

/* Returns the next section of this name that has contents, or the first if `after` is NULL. */
Elf_Scn *sections_find(Elf *elf, const char *name, Elf_Scn *after);
struct slice sections_contents(Elf_Scn *section);
struct slice sections_read(Elf *elf, const char *name);

/* Inflates the file's DWARF sections in memory. If one cannot be, records the cause and the next
 * step as the error. */
bool sections_inflate(Elf *elf);

struct named_slice {
    const char *name;
    struct slice contents;
};

/* DWARF that is put together from parts of files, without copying them. A zeroed struct is none. */
struct assembled_dwarf {
    Elf *elf;
    Dwarf *dwarf; /* NULL if libdw refuses the parts */
    char *names;
};

/* The parts must outlive the result. `model` gives it its word size and byte order. */
struct assembled_dwarf sections_assemble(Elf *model, const struct named_slice *parts, size_t count);
void sections_free_assembled(struct assembled_dwarf *assembled);

#endif
