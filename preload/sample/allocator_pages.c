#include "sample/allocator_pages.h"

#include "base/system.h"

/* Only other processes read some of the fields, so the compiler must be told to keep them. */
__attribute__((used)) struct allocator_note allocator_note = {ALLOCATOR_NOTE_MAGIC};

static struct allocator_sizes sizes;
/* tcmalloc allocates when it is first asked for a size. */
static THREAD_LOCAL volatile bool is_measuring;

void allocator_pages_start(bool sees_all_calls) {
    allocator_note.charts = system_map(PAGE_CHART_SLOTS * sizeof *allocator_note.charts);
    atomic_store(&allocator_note.has_all_pages, allocator_note.charts && sees_all_calls);
}

void allocator_pages_start_measuring(uint64_t clock_origin, struct allocator_sizes chosen) {
    sizes = chosen;
    if (allocator_note.charts) {
        atomic_store(&allocator_note.whole_since, clock_origin);
    }
}

/* Returns the chart that is in the slot afterwards, which may be another thread's, or NULL. */
static COLD struct page_chart *add_chart(struct page_chart *_Atomic *slot, uint64_t number) {
    struct page_chart *present = NULL;
    struct page_chart *fresh = system_map(sizeof *fresh);
    if (!fresh) {
        return NULL;
    }
    fresh->number = number;
    /* Pairs with the acquire in find_entry. */
    if (atomic_compare_exchange_strong(slot, &present, fresh)) {
        return fresh;
    }
    system_unmap(fresh, sizeof *fresh);
    return present;
}

static _Atomic uint32_t *find_entry(uintptr_t address, bool may_add) {
    uint64_t number = address / PAGE_CHART_SPAN;
    for (uint64_t probe = number; probe < number + PAGE_CHART_SLOTS; probe++) {
        struct page_chart *_Atomic *slot = &allocator_note.charts[probe % PAGE_CHART_SLOTS];
        struct page_chart *chart = atomic_load_explicit(slot, memory_order_acquire);
        if (!chart && !(may_add && (chart = add_chart(slot, number)))) {
            return NULL;
        }
        if (chart->number == number) {
            return &chart->pages[address / PAGE_CHART_PAGE % PAGE_CHART_PAGES];
        }
    }
    return NULL;
}

static bool are_charts_of_use(void) {
    return atomic_load_explicit(&allocator_note.has_all_pages, memory_order_relaxed) ||
           allocator_pages_are_measured();
}

/* Both addresses are those of pages. */
static void fill(uintptr_t start, uintptr_t end, uint32_t value) {
    while (start < end && are_charts_of_use()) {
        uintptr_t chart_end = (start / PAGE_CHART_SPAN + 1) * PAGE_CHART_SPAN;
        uintptr_t stop = end < chart_end ? end : chart_end;
        _Atomic uint32_t *entry = find_entry(start, value != 0);
        if (!entry && value != 0) {
            atomic_store_explicit(&allocator_note.has_all_pages, false, memory_order_relaxed);
            allocator_pages_stop_measuring();
        }
        for (; entry && start < stop; start += PAGE_CHART_PAGE) {
            atomic_store_explicit(entry++, value, memory_order_relaxed);
        }
        start = stop;
    }
}

static uintptr_t page_of(uintptr_t address) {
    return address / PAGE_CHART_PAGE * PAGE_CHART_PAGE;
}

void allocator_pages_add(uintptr_t start, uintptr_t end) {
    fill(page_of(start + PAGE_CHART_PAGE - 1), page_of(end), 1);
}

void allocator_pages_remove(uintptr_t start, uintptr_t end) {
    fill(page_of(start), page_of(end + PAGE_CHART_PAGE - 1), 0);
}

void allocator_pages_measure(void *block) {
    uintptr_t address = (uintptr_t)block;
    _Atomic uint32_t *entry = find_entry(address, false);
    uint64_t before = entry ? atomic_load_explicit(entry, memory_order_relaxed) : 0;
    if (before == 0 || is_measuring) {
        return;
    }
    is_measuring = true;
    uint64_t units = sizes.usable_size(block) / PAGE_CHART_SIZE_UNIT;
    is_measuring = false;
    units = units < UINT32_MAX ? units : UINT32_MAX;
    /* An offset is less than the alignment that it brings about. */
    bool may_be_offset = sizes.aligns_by_offset && units < before &&
                         (before - units) * PAGE_CHART_SIZE_UNIT < (address & -address);
    if (units != before && units != 0 && !may_be_offset) {
        atomic_store_explicit(entry, (uint32_t)units, memory_order_relaxed);
    }
}
