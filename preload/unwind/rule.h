/* How to get from the registers at one address to those of its caller, in 64 bits.
 *
 * The CFA is the caller's stack pointer. A plain rule says:
 *
 *   base  = from_fp ? FP : SP
 *   CFA   = base + cfa_offset
 *   saves = saves_at_base ? base : CFA      Arm saves registers at the far end of a frame
 *   IP    = *(saves + 8 * ip_slot)
 *   FP    = fp_saved ? *(saves + fp_offset) : FP */
#ifndef HEAPPROF_UNWIND_RULE_H
#define HEAPPROF_UNWIND_RULE_H

#include <stdbool.h>
#include <stdint.h>

enum rule_kind {
    RULE_NONE,
    RULE_PLAIN,
    /* A function that realigns its stack: the CFA is loaded from its address, and FP is saved
     * relative to the base. */
    RULE_CFA_LOADED,
    RULE_SIGNAL,  /* like RULE_CFA_LOADED, but IP is no return address */
    RULE_IN_LINK, /* IP is still in the link register, which only a signal frame shows */
    /* The rest have no offsets. */
    RULE_OUTERMOST,
    RULE_PLANTED, /* a return address that no call pushed, as under a makecontext entry */
    RULE_NO_DATA,
    RULE_GO,       /* no data, in an image that has Go code */
    RULE_UNUSABLE, /* the data is damaged, or needs a register that we do not follow */
};

struct rule {
    int32_t cfa_offset;
    int16_t fp_offset;
    int8_t ip_slot;
    uint8_t kind : 5;
    bool from_fp : 1, saves_at_base : 1, fp_saved : 1;
};

_Static_assert(sizeof(struct rule) == sizeof(uint64_t), "a rule is read with one atomic load");

#endif
