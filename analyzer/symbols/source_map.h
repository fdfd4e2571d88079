/* From an address in one ELF file to functions and source lines. */
#ifndef HEAPPROF_SYMBOLS_SOURCE_MAP_H
#define HEAPPROF_SYMBOLS_SOURCE_MAP_H

#include "model/profile.h"

#include <libelf.h>

#define SOURCE_MAP_MOST_LINES 128

/* `elf` must outlive the map. */
struct source_map *source_map_open(Elf *elf);
void source_map_close(struct source_map *map);

/* Sets `shift` to what turns an address in the mapping into an address in the file. Returns false
 * if the file has no such segment. */
bool source_map_shift(const struct source_map *map, const struct mapping *mapping, uint64_t *shift);

/* Writes the lines at the address, innermost first, and returns how many: 0 if nothing is known. */
size_t source_map_look_up(struct source_map *map, uint64_t address, struct line *lines);

#endif
