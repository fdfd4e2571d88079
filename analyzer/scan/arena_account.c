#include "scan/arena_account.h"

#include "symbols/ranges.h"

static bool lies_in(const range_vector *arenas, const struct sampled_block *object) {
    return ranges_find(arenas, ledger_pool_address(object->entry.key)) != NULL;
}

void arena_account_enter(struct books *books) {
    range_vector arenas = {0};
    double resident = 0;
    FOR_EACH (arena, books->samples.arenas) {
        uint64_t start = ledger_marked_address(arena->entry.key);
        VECTOR_PUSH(arenas, {start, start + arena->entry.size});
        resident += claims_sum(claims_take(&books->claims, start, start + arena->entry.size));
    }
    ranges_sort(&arenas);
    double held = 0;
    FOR_EACH (object, books->samples.objects) {
        held += lies_in(&arenas, object) ? (double)object->entry.bytes : 0;
    }
    /* The estimate may be too high, or some pages may not be resident. */
    double share = held > resident ? resident / held : 1;
    FOR_EACH (object, books->samples.objects) {
        if (lies_in(&arenas, object)) {
            charges_add_row(&books->charges, CHARGE_MAPPED, object->row,
                            share * (double)object->entry.bytes,
                            object->entry.bytes != object->entry.size);
        }
    }
    charges_add_place(&books->charges, CHARGE_MAPPED, "[free room in Python's arenas]",
                      resident - share * held);
    books_add(books, PART_MAPPED, resident);
    free(arenas.items);
}
