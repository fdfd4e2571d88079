/* A record is filled in first and then linked in by one exchange, whose release pairs with the
 * acquire in `follow` here and in the reader. A thread that loses the race to add the same thing
 * leaves its copy unlinked. One that wins does not look at its record again: if a signal handler
 * has forked meanwhile, the record is wiped, and would never match. */
#include "ledger/sites.h"

#include "base/frame.h"
#include "base/hash.h"
#include "ledger/extents.h"

#include <string.h>

static inline ledger_ref follow(const _Atomic ledger_ref *link) {
    return atomic_load_explicit(link, memory_order_acquire);
}

static bool link_record(_Atomic ledger_ref *link, ledger_ref expected, ledger_ref record) {
    /* A failure can be relaxed, since every caller follows the link again. */
    return atomic_compare_exchange_strong_explicit(link, &expected, record, memory_order_release,
                                                   memory_order_relaxed);
}

ledger_ref sites_add_string(struct ledger *ledger, const char *text) {
    size_t size = strlen(text) + 1;
    ledger_ref ref = extents_allocate(ledger, RECORD_STRING, sizeof(struct ledger_string) + size);
    if (ref != 0) {
        memcpy(((struct ledger_string *)ledger_record(ledger, ref))->text, text, size);
    }
    return ref;
}

static bool has_module(const struct ledger *ledger, ledger_ref first, uint32_t id) {
    for (ledger_ref ref = first; ref != 0;) {
        const struct ledger_module *record = ledger_record(ledger, ref);
        if (record->module.id == id) {
            return true;
        }
        ref = record->next;
    }
    return false;
}

static ledger_ref copy_module(struct ledger *ledger, uint32_t id, sites_describe_module *describe) {
    const char *path;
    const struct module *module = describe(id, &path);
    if (!module) {
        return 0;
    }
    size_t path_size = strlen(path) + 1;
    ledger_ref ref =
        extents_allocate(ledger, RECORD_MODULE, sizeof(struct ledger_module) + path_size);
    if (ref != 0) {
        struct ledger_module *record = ledger_record(ledger, ref);
        record->module = *module;
        memcpy(record->path, path, path_size);
        /* Pairs with the acquire in the reader, which finds modules without the list. */
        atomic_store_explicit(&record->path_size, (uint32_t)path_size, memory_order_release);
    }
    return ref;
}

bool sites_add_module(struct ledger *ledger, uint32_t id, sites_describe_module *describe) {
    _Atomic ledger_ref *list = &ledger_header(ledger)->modules;
    ledger_ref fresh = 0;
    ledger_ref first;
    while (!has_module(ledger, first = follow(list), id)) {
        if (fresh == 0 && (fresh = copy_module(ledger, id, describe)) == 0) {
            return false;
        }
        ((struct ledger_module *)ledger_record(ledger, fresh))->next = first;
        if (link_record(list, first, fresh)) {
            break;
        }
    }
    return true;
}

/* The stack's modules go in first, so that a reader who finds the stack can find them. */
static NOINLINE ledger_ref copy_stack(struct ledger *ledger, ledger_ref parent,
                                      const uint64_t *frames, uint32_t count,
                                      sites_describe_module *describe) {
    const struct ledger_stack *outer = parent != 0 ? ledger_record(ledger, parent) : NULL;
    uint32_t previous = outer ? frame_module(outer->frames[0]) : FRAME_NO_MODULE;
    for (uint32_t i = count; i-- > 0;) {
        uint32_t id = frame_module(frames[i]);
        if (id != previous && frame_has_module(frames[i]) &&
            !sites_add_module(ledger, id, describe)) {
            return 0;
        }
        previous = id;
    }
    ledger_ref ref = extents_allocate(ledger, RECORD_STACK,
                                      sizeof(struct ledger_stack) + count * sizeof *frames);
    if (ref != 0) {
        struct ledger_stack *stack = ledger_record(ledger, ref);
        LEDGER_ASSERT(ledger, parent < ref);
        stack->parent = parent;
        memcpy(stack->frames, frames, count * sizeof *frames);
    }
    return ref;
}

static ALWAYS_INLINE ledger_ref intern_stack(struct ledger *ledger, ledger_ref parent,
                                             const uint64_t *frames, uint32_t count,
                                             sites_describe_module *describe) {
    _Atomic ledger_ref *link =
        parent != 0 ? &((struct ledger_stack *)ledger_record(ledger, parent))->first_child
                    : &ledger_header(ledger)->outermost;
    uint32_t tag =
        RECORD_STACK << RECORD_KIND_SHIFT | (sizeof(struct ledger_stack) / LEDGER_REF_UNIT + count);
    uint64_t hash =
        count == 1 ? frames[0] * HASH_MULTIPLIER : hash_bytes(0, frames, count * sizeof *frames);
    for (ledger_ref fresh = 0;; hash <<= 1) {
        ledger_ref ref;
        while (UNLIKELY((ref = follow(link)) == 0)) {
            if (fresh == 0 && (fresh = copy_stack(ledger, parent, frames, count, describe)) == 0) {
                return 0;
            }
            if (link_record(link, 0, fresh)) {
                return fresh;
            }
        }
        struct ledger_stack *stack = ledger_record(ledger, ref);
        /* The load is relaxed, since the link has published the tag. */
        if (stack->frames[0] == frames[0] &&
            atomic_load_explicit(&stack->tag, memory_order_relaxed) == tag &&
            (count == 1 || memcmp(stack->frames, frames, count * sizeof *frames) == 0)) {
            return ref;
        }
        link = &stack->siblings[hash >> 63];
    }
}

HOT_PATH ledger_ref sites_intern_frame(struct ledger *ledger, ledger_ref parent,
                                       const uint64_t *frame, sites_describe_module *describe) {
    return intern_stack(ledger, parent, frame, 1, describe);
}

ledger_ref sites_intern_stack(struct ledger *ledger, ledger_ref parent, const uint64_t *frames,
                              uint32_t count, sites_describe_module *describe) {
    ASSERT(count >= 1 && count <= FRAME_MAX_DEPTH + 1);
    return intern_stack(ledger, parent, frames, count, describe);
}

/* Stacks that are cut at different places share no outer frames, so each is one record. */
NOINLINE ledger_ref sites_intern_cut_stack(struct ledger *ledger, const uint64_t *frames,
                                           uint32_t count, sites_describe_module *describe) {
    ledger_ref end = sites_intern_stack(ledger, 0, &(uint64_t){FRAME_TRUNCATED}, 1, describe);
    return end != 0 ? sites_intern_stack(ledger, end, frames, count, describe) : 0;
}

/* Outside the first lane, a site shares no cache line with another. */
static COLD ledger_ref make_site(struct ledger *ledger, struct site_key key) {
    ASSERT(key.lane < LEDGER_LANES && key.size_class < 64 && key.rate != 0);
    size_t margin = key.lane == 0 ? 0 : 64 - LEDGER_REF_UNIT;
    ledger_ref ref =
        extents_allocate(ledger, RECORD_SITE, margin + sizeof(struct ledger_site) + margin);
    if (ref == 0) {
        return 0;
    }
    ref += (ledger_ref)(margin / LEDGER_REF_UNIT);
    struct ledger_site *site = ledger_record(ledger, ref);
    site->key = key;
    ledger_raise(&ledger->last_lane, key.lane);
    return ref;
}

static ledger_ref intern_site(struct ledger *ledger, struct ledger_stack *stack,
                              struct site_key key) {
    for (ledger_ref fresh = 0;;) {
        ledger_ref first = follow(&stack->sites);
        for (ledger_ref ref = first; ref != 0;) {
            const struct ledger_site *site = ledger_record(ledger, ref);
            if (sites_has_key(site, key)) {
                return ref;
            }
            ref = site->next;
        }
        if (fresh == 0 && (fresh = make_site(ledger, key)) == 0) {
            return 0;
        }
        ((struct ledger_site *)ledger_record(ledger, fresh))->next = first;
        if (link_record(&stack->sites, first, fresh)) {
            return fresh;
        }
    }
}

ledger_ref sites_try_to_intern(struct ledger *ledger, ledger_ref stack, struct site_key key) {
    return stack != 0 ? intern_site(ledger, ledger_record(ledger, stack), key) : 0;
}

ledger_ref sites_intern(struct ledger *ledger, ledger_ref stack, struct site_key key) {
    ledger_ref site = sites_try_to_intern(ledger, stack, key);
    if (UNLIKELY(site == 0)) {
        ledger_count_loss(ledger, LEDGER_LOST_STACKS, 1);
        return LEDGER_OVERFLOW_SITE;
    }
    return site;
}
