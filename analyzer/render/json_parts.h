/* What all JSON documents have in common. */
#ifndef HEAPPROF_RENDER_JSON_PARTS_H
#define HEAPPROF_RENDER_JSON_PARTS_H

#include "analysis/sites.h"
#include "render/allowance.h"

#include <jansson.h>

/* What the stacks of one document share. Each distinct frame is one object, however often it is
 * printed. Expect every stack, and settle the allowance, before making the first. */
struct json_stacks {
    struct allowance allowance;
    struct keyed numbers;
    VECTOR(json_t *) frames; /* the stacks own them */
};

struct json_stacks json_parts_begin_stacks(void);
void json_parts_expect_stack(struct json_stacks *stacks, const struct example *example);
json_t *json_parts_stack(struct json_stacks *stacks, const struct example *example);
void json_parts_free_stacks(struct json_stacks *stacks);

/* Returns the two ends of the 95% interval. */
json_t *json_parts_interval(const struct estimate *estimate);
/* Appends an object with the frame's fields and the figures, which it takes over. */
void json_parts_add_site(json_t *sites, const struct frame *where, json_t *figures);
/* Prints the document and frees it. */
void json_parts_print(json_t *document);

#endif
