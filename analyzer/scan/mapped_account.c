#include "scan/mapped_account.h"

#include "base/text.h"
#include "scan/own_memory.h"
#include "scan/stacks.h"

/* glibc keeps this much of the stacks of joined threads, by their whole sizes, to use them again.
 */
#define STACK_CACHE (40 << 20)
#define SMALLEST_NAMED_VARIABLE (256 << 10)

static void enter_place(struct books *books, enum figure part, enum charge_kind kind,
                        const char *name, double bytes) {
    books_add(books, part, bytes);
    charges_add_place(&books->charges, kind, name, bytes);
}

static void enter_row(struct books *books, enum figure part, enum charge_kind kind, uint32_t row,
                      double bytes) {
    books_add(books, part, bytes);
    charges_add_row(&books->charges, kind, row, bytes, false);
}

void mapped_account_profiler(struct books *books, const module_vector *modules) {
    range_vector ranges = own_memory_find(books->still, modules);
    books_add(books, PART_PROFILER, 0);
    FOR_EACH (range, ranges) {
        books_add(books, PART_PROFILER,
                  claims_sum(claims_take(&books->claims, range->low, range->high)));
    }
    free(ranges.items);
}

static bool is_thread(const struct sampled_block *range) {
    return (range->entry.key & LEDGER_THREAD_MARK) == LEDGER_THREAD_MARK;
}

/* A thread's descriptor lies at the top of its stack. */
static struct range guess_stack(const struct still *still, const struct sampled_block *thread) {
    uint64_t descriptor = ledger_marked_address(thread->entry.key);
    const struct region *region = still_region_at(still, descriptor);
    if (!region) {
        return (struct range){0};
    }
    uint64_t top = (descriptor | (still->page_size - 1)) + 1;
    top = region->end - region->start <= thread->entry.size ? region->end : top;
    /* If all running threads are known, one that is not among them has ended. */
    return (struct range){top - region->start > thread->entry.size ? top - thread->entry.size
                                                                   : region->start,
                          top, still->threads.count > 0};
}

struct ended_threads {
    double count, resident, size;
};

static double take_stack(struct books *books, struct range stack, struct ended_threads *ended) {
    double bytes = claims_sum(claims_take(&books->claims, stack.low, stack.high));
    if (ended && stack.value && bytes > 0) {
        ended->count++;
        ended->resident += bytes;
        ended->size += (double)(stack.high - stack.low);
    }
    return bytes;
}

void mapped_account_stacks(struct books *books, const module_vector *modules) {
    const struct still *still = books->still;
    struct stacks stacks = stacks_find(still, modules, &(range_vector){0});
    ranges_sort(&stacks.whole);
    struct ended_threads ended = {0};
    FOR_EACH (thread, books->samples.ranges) {
        if (is_thread(thread)) {
            const struct range *stack =
                ranges_find(&stacks.whole, ledger_marked_address(thread->entry.key));
            enter_row(books, PART_STACKS, CHARGE_STACKS, thread->row,
                      take_stack(books, stack ? *stack : guess_stack(still, thread), &ended));
        }
    }
    FOR_EACH (region, still->regions) {
        if (strcmp(region->path, "[stack]") == 0) {
            enter_place(books, PART_STACKS, CHARGE_STACKS, "[the main thread]",
                        take_stack(books, (struct range){region->start, region->end}, NULL));
        }
    }
    /* The ledger has every thread that can still be joined. */
    FOR_EACH (stack, stacks.whole) {
        enter_place(books, PART_STACKS, CHARGE_STACKS,
                    !stack->value        ? "[running threads]"
                    : still->has_library ? "[stacks that glibc keeps for new threads]"
                                         : "[threads that have ended]",
                    take_stack(books, *stack, still->has_library ? NULL : &ended));
    }
    if (still->threads.count > 0) {
        double beyond_cache = ended.size > STACK_CACHE ? 1 - STACK_CACHE / ended.size : 0;
        books->figures[FIGURE_THREADS] = (double)still->threads.count;
        books->figures[FIGURE_ENDED_THREADS] = ended.count;
        books->figures[FIGURE_JOIN_SAVING] = ended.resident * beyond_cache;
    }
    stacks_free(&stacks);
}

static void enter_files(struct books *books, const char *path, struct claim claim) {
    const char *name = *path ? path : "[shared anonymous memory]";
    /* This is how the map shows memory that was mapped shared and anonymous. */
    name = text_after_prefix(name, "/dev/zero") ? "[shared anonymous memory]" : name;
    enter_place(books, PART_FILES, CHARGE_FILES, name, claim.bytes[PAGE_OF_FILE]);
    enter_place(books, PART_SHARED, CHARGE_SHARED, name, claim.bytes[PAGE_SHARED]);
}

static void take_variables(struct books *books, const struct scanned_module *module,
                           const char *name, uint64_t start, uint64_t end) {
    struct claim claim = claims_take(&books->claims, start, end);
    enter_place(books, PART_MAPPED, CHARGE_MAPPED, name, claim.bytes[PAGE_ANONYMOUS]);
    enter_files(books, module->path, claim);
}

void mapped_account_allocator(struct books *books, const module_vector *modules, const char *name) {
    const struct scanned_module *module = modules_find(modules, temp_format("lib%s", name));
    if (module) {
        struct claim claim = claims_take(&books->claims, module->start, module->end);
        books_add(books, PART_HEAP_OVERHEAD, claim.bytes[PAGE_ANONYMOUS]);
        enter_files(books, module->path, claim);
    }
}

void mapped_account_known(struct books *books, const module_vector *modules) {
    FOR_EACH (piece, books->samples.ranges) {
        uint64_t start = ledger_marked_address(piece->entry.key);
        if (!is_thread(piece)) {
            struct claim claim = claims_take(&books->claims, start, start + piece->entry.size);
            enter_row(books, PART_MAPPED, CHARGE_MAPPED, piece->row, claim.bytes[PAGE_ANONYMOUS]);
            enter_row(books, PART_FILES, CHARGE_FILES, piece->row, claim.bytes[PAGE_OF_FILE]);
            enter_row(books, PART_SHARED, CHARGE_SHARED, piece->row, claim.bytes[PAGE_SHARED]);
        }
    }
    FOR_EACH (module, *modules) {
        FOR_EACH (variable, module->variables.globals) {
            if (variable->high - variable->low >= SMALLEST_NAMED_VARIABLE) {
                take_variables(
                    books, module,
                    temp_format("[the global `%s`]", variables_name(&module->variables, variable)),
                    module->bias + variable->low, module->bias + variable->high);
            }
        }
        take_variables(books, module, temp_format("[the data of %s]", text_base_name(module->path)),
                       module->start, module->end);
    }
}

double mapped_account_rest(struct books *books) {
    double anonymous = 0;
    FOR_EACH (region, books->still->regions) {
        struct claim claim = claims_take(&books->claims, region->start, region->end);
        enter_files(books, region->path, claim);
        if (region->path[0] == '/' && !text_after_prefix(region->path, "/dev/zero")) {
            enter_place(books, PART_MAPPED, CHARGE_MAPPED,
                        temp_format("[changed pages of %s]", region->path),
                        claim.bytes[PAGE_ANONYMOUS]);
        } else {
            anonymous += claim.bytes[PAGE_ANONYMOUS];
        }
    }
    return anonymous;
}
