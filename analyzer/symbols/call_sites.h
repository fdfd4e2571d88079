/* Telling from machine code whether an address can be a return address. */
#ifndef HEAPPROF_SYMBOLS_CALL_SITES_H
#define HEAPPROF_SYMBOLS_CALL_SITES_H

#include <stdbool.h>
#include <stdint.h>

/* The most bytes that a call takes, without its prefixes. */
#define CALL_SITES_LONGEST 7

/* Returns whether the bytes end with a call. `machine` is an ELF file's e_machine; for one that we
 * do not know, any bytes may. */
bool call_sites_end_with_call(uint16_t machine, const uint8_t code[CALL_SITES_LONGEST]);

#endif
