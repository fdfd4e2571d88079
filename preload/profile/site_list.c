#include "profile/site_list.h"

#define VALUE_COUNT (sizeof(struct site_values) / sizeof(uint64_t))

union values {
    struct site_values named;
    uint64_t each[VALUE_COUNT];
};

struct site_list *site_list_create(struct arena *arena) {
    struct site_list *list = ARENA_NEW(arena, struct site_list, 1);
    struct packed_chunk *chunk = ARENA_NEW(arena, struct packed_chunk, 1);
    if (!list || !chunk) {
        return NULL;
    }
    list->arena = arena;
    list->first = list->end = (struct packed_place){chunk, chunk->bytes};
    return list;
}

static struct listed_site *add_site(struct site_list *list, const struct site_reading *reading,
                                    struct listed_site **end) {
    struct listed_site *site =
        list->spare_sites ? list->spare_sites : ARENA_NEW(list->arena, struct listed_site, 1);
    if (site) {
        list->spare_sites = site->next;
        *site = (struct listed_site){*reading};
        *end = site;
    }
    return site;
}

struct listed_site *site_list_add(struct site_list *list, const struct site_reading *reading) {
    struct listed_site **link = &list->recent;
    for (struct listed_site *site; (site = *link); link = &site->next) {
        if (site->reading.size_class == reading->size_class &&
            site->reading.thread_name == reading->thread_name &&
            site->reading.rate == reading->rate && site->reading.kind == reading->kind) {
            reader_add_values(&site->reading.values, &reading->values);
            site->reading.size_rises += reading->size_rises;
            site->reading.size_falls += reading->size_falls;
            return site;
        }
    }
    return add_site(list, reading, link);
}

void site_list_add_cell(struct site_list *list, struct listed_site *site, uint32_t bin,
                        int64_t bytes) {
    struct listed_cell *cell =
        list->spare_cells ? list->spare_cells : ARENA_NEW(list->arena, struct listed_cell, 1);
    if (cell) {
        list->spare_cells = cell->next;
        *cell = (struct listed_cell){bin, bytes, site->cells};
        site->cells = cell;
    }
}

static void drop_recent_site(struct site_list *list) {
    struct listed_site *site = list->recent;
    for (struct listed_cell *cell; (cell = site->cells); list->spare_cells = cell) {
        site->cells = cell->next;
        cell->next = list->spare_cells;
    }
    list->recent = site->next;
    site->next = list->spare_sites;
    list->spare_sites = site;
}

void site_list_end_stack(struct site_list *list) {
    struct arena *arena = list->arena;
    struct packed_place end = list->end;
    struct listed_stack *stack = &list->stack;
    for (; list->recent; list->count++, stack->kept = stack->depth, drop_recent_site(list)) {
        const struct listed_site *site = list->recent;
        const struct site_reading *reading = &site->reading;
        const uint64_t head[] = {stack->kept,         stack->depth,        reading->size_class,
                                 reading->rate,       reading->kind,       reading->size_rises,
                                 reading->size_falls, site->lacks_history, (uintptr_t)site->cohorts,
                                 reading->thread_name};
        for (size_t i = 0; i < COUNT_OF(head); i++) {
            packed_put(&end, head[i], arena);
        }
        for (uint32_t i = stack->kept; i < stack->depth; i++) {
            packed_put(&end, stack->frames[i], arena);
        }
        for (size_t i = 0; i < VALUE_COUNT; i++) {
            packed_put(&end, (union values){reading->values}.each[i], arena);
        }
        for (const struct listed_cell *cell = site->cells; cell; cell = cell->next) {
            packed_put(&end, ((uint64_t)cell->bin + 1) << 1 | (cell->bytes < 0), arena);
            packed_put(&end, (uint64_t)(cell->bytes < 0 ? -cell->bytes : cell->bytes), arena);
        }
        packed_put(&end, 0, arena);
    }
    list->end = end;
}

const struct listed_site *site_list_take(struct site_list *list) {
    if (list->recent) {
        drop_recent_site(list);
    }
    struct listed_site *site = list->count > 0 && !list->arena->failed
                                   ? add_site(list, &(struct site_reading){0}, &list->recent)
                                   : NULL;
    if (!site) {
        return NULL;
    }
    struct packed_place place = list->first;
    list->stack.kept = (uint32_t)packed_take(&place);
    list->stack.depth = (uint32_t)packed_take(&place);
    site->reading.size_class = (uint32_t)packed_take(&place);
    site->reading.rate = (uint32_t)packed_take(&place);
    site->reading.kind = (enum site_kind)packed_take(&place);
    site->reading.size_rises = (uint32_t)packed_take(&place);
    site->reading.size_falls = (uint32_t)packed_take(&place);
    site->lacks_history = packed_take(&place);
    site->cohorts = (void *)packed_take(&place);
    site->reading.thread_name = (ledger_ref)packed_take(&place);
    for (uint32_t i = list->stack.kept; i < list->stack.depth; i++) {
        list->stack.frames[i] = (uint32_t)packed_take(&place);
    }
    union values values;
    for (size_t i = 0; i < VALUE_COUNT; i++) {
        values.each[i] = packed_take(&place);
    }
    site->reading.values = values.named;
    for (uint64_t head; (head = packed_take(&place)) != 0;) {
        int64_t bytes = (int64_t)packed_take(&place);
        site_list_add_cell(list, site, (uint32_t)(head >> 1) - 1, head & 1 ? -bytes : bytes);
    }
    list->first = place;
    list->count--;
    return site;
}
