/* Finding or adding the site of a sample, with its stack and that stack's modules.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_LEDGER_SITES_H
#define HEAPPROF_LEDGER_SITES_H

#include "ledger/ledger.h"

#include <string.h>

/* Gives the module with this id, and its path. Both must stay valid after the call. */
typedef const struct module *sites_describe_module(uint32_t id, const char **path);

static inline bool sites_has_key(const struct ledger_site *site, struct site_key key) {
    return memcmp(&site->key, &key, sizeof key) == 0;
}

static inline uint8_t sites_size_class(uint64_t size) {
    uint32_t bits = size <= 1 ? 0 : 64 - (uint32_t)__builtin_clzll(size - 1);
    return (uint8_t)(bits < 62 ? bits : 62);
}

/* These give the stack that is `parent`, which may be 0, with one more frame inside it, or with
 * `count` more. They return 0 if the ledger is full. */
ledger_ref sites_intern_frame(struct ledger *ledger, ledger_ref parent, const uint64_t *frame,
                              sites_describe_module *describe);
ledger_ref sites_intern_stack(struct ledger *ledger, ledger_ref parent, const uint64_t *frames,
                              uint32_t count, sites_describe_module *describe);
/* The same, for the inner frames of a stack that is too deep. */
ledger_ref sites_intern_cut_stack(struct ledger *ledger, const uint64_t *frames, uint32_t count,
                                  sites_describe_module *describe);

/* Returns 0 if `stack` is 0 or the ledger is full. */
ledger_ref sites_try_to_intern(struct ledger *ledger, ledger_ref stack, struct site_key key);
/* If `stack` is 0 or the ledger is full, counts the loss and gives LEDGER_OVERFLOW_SITE. */
ledger_ref sites_intern(struct ledger *ledger, ledger_ref stack, struct site_key key);

/* Returns 0 if the ledger is full. Linking in a site that refers to the string publishes it. */
ledger_ref sites_add_string(struct ledger *ledger, const char *text);

/* Records a module unless the ledger has it. Returns false if the ledger is full. */
bool sites_add_module(struct ledger *ledger, uint32_t id, sites_describe_module *describe);

#endif
