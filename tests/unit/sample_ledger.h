/* Ledgers with made-up stacks. A stack is known by a number, which is also its innermost frame. */
#ifndef SAMPLE_LEDGER_H
#define SAMPLE_LEDGER_H

#include "base/frame.h"
#include "ledger/reader.h"
#include "ledger/sites.h"

static inline const struct module *describe_module(uint32_t id, const char **path) {
    static const struct module modules[] = {
        {.id = 1, .segment_count = 1, .bias = 0x10000000, .segments = {{0, 0x1000000, 0}}},
        {.id = 2, .segment_count = 1, .bias = 0x20000000, .segments = {{0, 0x1000000, 0}}},
    };
    *path = id == 1 ? "/no/such/program" : "/no/such/library.so";
    return &modules[id - 1];
}

static inline struct ledger *new_ledger(uint64_t cap) {
    struct ledger *ledger =
        ledger_create(&(struct ledger_identity){.pid = 1}, cap, (struct ledger_home){0});
    sites_add_module(ledger, FRAME_MAIN_MODULE, describe_module);
    return ledger;
}

static inline ledger_ref site_in_lane(struct ledger *ledger, uint32_t stack, uint32_t size_class,
                                      uint32_t lane) {
    uint64_t frames[12] = {FRAME_MAKE(FRAME_MAIN_MODULE, stack)};
    for (uint32_t i = 1; i < COUNT_OF(frames); i++) {
        frames[i] = FRAME_MAKE(1 + i % 2, i);
    }
    ledger_ref ref = 0;
    for (uint32_t i = 1 + stack % COUNT_OF(frames); i-- > 0;) {
        if ((ref = sites_intern_frame(ledger, ref, &frames[i], describe_module)) == 0) {
            break;
        }
    }
    return sites_intern(ledger, ref,
                        (struct site_key){1, (uint8_t)size_class, SITE_HEAP, (uint16_t)lane});
}

static inline ledger_ref site_of(struct ledger *ledger, uint32_t stack, uint32_t size_class) {
    return site_in_lane(ledger, stack, size_class, 0);
}

static inline uint32_t stack_of(const struct ledger *ledger, const struct site_reading *site) {
    const struct ledger_stack *stack = site->stack ? ledger_record(ledger, site->stack) : NULL;
    return (uint32_t)frame_address(stack ? stack->frames[0] : FRAME_OVERFLOW);
}

#endif
