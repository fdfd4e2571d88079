/* Data for a page's script: JSON, deflated and spelt in base64. Stacks shrink to a fifth, and no
 * name can end the element that holds them. assets/data.js unpacks it. */
#ifndef HEAPPROF_PAGE_PACKED_H
#define HEAPPROF_PAGE_PACKED_H

#include <stdio.h>

struct packing {
    FILE *json; /* the caller writes here */
    char *text;
    size_t size;
};

/* The struct must not move until it is finished. */
void packed_begin(struct packing *packing);
/* Writes printable text as a JSON string. */
void packed_write_string(FILE *json, const char *text);
/* Returns the base64, which the caller frees. */
char *packed_finish(struct packing *packing);

#endif
