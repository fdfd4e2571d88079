/* Mapping memory costs far more than any of this, so all access is sequentially consistent. */
#include "base/own_ranges.h"

static _Atomic uint64_t slots[OWN_RANGES_SLOTS];
/* No later slot has ever been used, so their pages are never touched. */
static _Atomic size_t used_slots;

/* This is for other processes. own_ranges_add goes through it, or the linker would drop it. */
static volatile struct own_ranges_note note = {OWN_RANGES_MAGIC, slots};

void own_ranges_add(const void *memory, size_t size, bool is_root) {
    uint64_t pages = (size + OWN_RANGES_PAGE - 1) / OWN_RANGES_PAGE;
    uint64_t slot =
        (uintptr_t)memory / OWN_RANGES_PAGE << OWN_RANGES_START_SHIFT | pages << 1 | is_root;
    if (own_range_start(slot) != (uintptr_t)memory || own_range_size(slot) < size) {
        return;
    }
    _Atomic uint64_t *list = note.slots;
    for (size_t i = 0; i < OWN_RANGES_SLOTS; i++) {
        if (list[i] == 0 && atomic_compare_exchange_strong(&list[i], &(uint64_t){0}, slot)) {
            size_t used = used_slots;
            while (used <= i && !atomic_compare_exchange_weak(&used_slots, &used, i + 1)) {
            }
            return;
        }
    }
}

void own_ranges_remove(const void *memory) {
    for (size_t i = used_slots; i-- > 0;) {
        if (own_range_start(slots[i]) == (uintptr_t)memory) {
            slots[i] = 0;
            return;
        }
    }
}
