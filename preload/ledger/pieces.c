#include "ledger/pieces.h"

#include "ledger/holdings.h"

/* Whoever asks for this much with MAP_NORESERVE means to touch little of it, as for a sparse table.
 * Smaller mappings often have the flag and are used in full. */
#define SMALLEST_SPARSE_MAPPING (UINT64_C(256) << 20)

/* `size` is that of the whole call. */
static enum site_kind kind_of(uint32_t traits, uint64_t size) {
    bool is_sparse = (traits & TRAIT_NO_RESERVE) && size >= SMALLEST_SPARSE_MAPPING;
    if (traits & TRAIT_ARENA) {
        return SITE_ARENA;
    }
    return is_sparse || (traits & TRAIT_NO_ACCESS) ? SITE_RESERVATION : SITE_MAPPING;
}

static void clear(struct ledger *ledger, uint64_t start, uint64_t size, uint64_t last_ticket,
                  uint64_t now) {
    uint64_t end = start + size;
    struct space_holding *piece;
    for (uint64_t at = start; (piece = holdings_first(&ledger->space.pieces, at, end));) {
        at = piece->range.end;
        if (piece->ticket <= last_ticket) {
            holdings_cut(ledger, piece, start, end, now);
        }
    }
}

/* Whatever was in the range is gone: either MAP_FIXED replaced it, or its unmapping is on its way
 * to us or was never seen. */
static void map(struct ledger *ledger, const struct space_change *change, uint32_t traits) {
    clear(ledger, change->start, change->size, UINT64_MAX, change->time);
    struct space_holding piece = {{change->start, change->start + change->size},
                                  change->ticket,
                                  change->stack,
                                  (uint8_t)traits,
                                  (uint8_t)kind_of(traits, change->size)};
    if (change->stack != 0 && change->size != 0) {
        holdings_add(ledger, &piece, change->size, change->time);
    }
}

static void unmap(struct ledger *ledger, const struct space_change *change) {
    clear(ledger, change->old_start, change->old_size, change->last_ticket, change->time);
}

/* As with realloc, all of the result belongs to the stack of this call. */
static void remap(struct ledger *ledger, const struct space_change *change) {
    const struct space_holding *source =
        holdings_first(&ledger->space.pieces, change->old_start, change->old_start + 1);
    uint32_t traits = source && source->ticket <= change->last_ticket ? source->traits : 0;
    unmap(ledger, change);
    map(ledger, change, traits);
}

/* Pages that change their kind are born anew, but stay with the stack that mapped them. */
static void protect(struct ledger *ledger, const struct space_change *change) {
    uint64_t end = change->start + change->size;
    struct space_holding *piece;
    for (uint64_t at = change->start; (piece = holdings_first(&ledger->space.pieces, at, end));) {
        struct space_holding part = *piece;
        part.range.start = part.range.start > at ? part.range.start : at;
        part.range.end = part.range.end < end ? part.range.end : end;
        at = part.range.end;
        if ((part.traits & TRAIT_NO_ACCESS) != change->traits) {
            part.traits ^= TRAIT_NO_ACCESS;
            part.kind = (uint8_t)kind_of(part.traits, change->size);
            holdings_cut(ledger, piece, part.range.start, part.range.end, change->time);
            holdings_add(ledger, &part, part.range.end - part.range.start, change->time);
        }
    }
}

void pieces_apply(struct ledger *ledger, const struct space_change *change) {
    switch (change->kind) {
    case CHANGE_MAP:
        map(ledger, change, change->traits);
        break;
    case CHANGE_UNMAP:
        unmap(ledger, change);
        break;
    case CHANGE_REMAP:
        remap(ledger, change);
        break;
    default:
        ASSERT(change->kind == CHANGE_PROTECT);
        protect(ledger, change);
    }
}
