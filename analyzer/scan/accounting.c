#include "scan/accounting.h"

#include "base/clock.h"
#include "scan/arena_account.h"
#include "scan/glibc_account.h"
#include "scan/mapped_account.h"
#include "scan/mimalloc_gauges.h"
#include "scan/other_allocator_heap.h"
#include "scan/other_allocator_identity.h"
#include "scan/sampled_account.h"
#include "target/cgroup.h"
#include "target/status_file.h"

#define UNEXPLAINED "[anonymous memory: the heap, or else mappings and stacks]"

struct accounting {
    struct books books;
    struct profile *profile;
    struct other_allocator allocator;
    bool has_whole_heap; /* so what is left is no allocator's */
};

static void add_cgroup(struct account *account, pid_t pid) {
    struct cgroup cgroup = cgroup_tightest(cgroup_of(temp_format("%d", pid)));
    if (cgroup.path) {
        struct cgroup_usage usage = cgroup_usage(cgroup);
        account->cgroup = *cgroup.path ? cgroup.path : "/";
        account->figures[FIGURE_CGROUP_LIMIT] = (int64_t)usage.limit;
        account->figures[FIGURE_CGROUP_USED] = (int64_t)usage.used;
        account->figures[FIGURE_CGROUP_ANONYMOUS] = (int64_t)usage.anonymous;
        account->figures[FIGURE_CGROUP_CACHE] = (int64_t)usage.cache;
        account->figures[FIGURE_CGROUP_SHARED] = (int64_t)usage.shared;
        account->figures[FIGURE_CGROUP_KERNEL] = (int64_t)usage.kernel;
    }
}

static void enter_totals(struct books *books, bool counts_shares) {
    FOR_EACH (region, books->still->regions) {
        const struct region_usage *usage = &region->usage;
        double share = counts_shares && usage->resident > 0
                           ? (double)usage->resident_share / (double)usage->resident
                           : 1;
        books_add(books, FIGURE_RESIDENT, share * (double)usage->resident);
        books_add(books, FIGURE_HUGE, share * (double)usage->huge);
        books_add(books, FIGURE_SWAP,
                  (double)(counts_shares ? usage->swapped_share : usage->swapped));
        books_add(books, FIGURE_HUGETLB, (double)usage->hugetlb);
    }
    FOR_EACH (run, books->claims.runs) {
        books_add(books, FIGURE_ANONYMOUS,
                  run->nature == PAGE_ANONYMOUS ? run->weight * (double)(run->end - run->start)
                                                : 0);
    }
    if (counts_shares && books->still->resident_share > 0) {
        books->figures[FIGURE_RESIDENT] = (double)books->still->resident_share;
    }
    const struct gauges *gauges = &books->still->gauges;
    for (int i = 0; i < GAUGE_COUNT; i++) {
        if (gauges->has[i]) {
            uint64_t age = gauges->age / CLOCK_MILLISECOND;
            books->figures[FIGURE_FIRST_GAUGE + i] = (double)gauges->bytes[i];
            books->figures[FIGURE_GAUGE_AGE] = (double)age;
        }
    }
}

static void note_estimate(const struct accounting *accounting) {
    const struct still *still = accounting->books.still;
    if (!sampled_account_has_gauge(still, GAUGE_ALLOCATED)) {
        account_add_gap(
            accounting->profile,
            still->ledger.summary.is_attached
                ? "The live heap is only that of the blocks since the attachment. Earlier ones count as free or other."
            : still->ledger.summary.period == 1
                ? "The live heap is what the library has seen, so it lacks any blocks from before a fork."
                : "The live heap is estimated from samples, and lacks any blocks from before a fork.");
    }
}

/* Returns whether the heap should be walked again in another copy. */
static bool enter_heap(struct accounting *accounting) {
    struct books *books = &accounting->books;
    const struct other_allocator *allocator = &accounting->allocator;
    struct heap_walk walk = glibc_account(books, !allocator->name);
    if (!allocator->name) {
        accounting->has_whole_heap = walk.coverage == HEAP_WHOLE;
        if (!accounting->has_whole_heap) {
            account_add_gap(accounting->profile,
                            temp_format("%s of the heap could be walked: %s.",
                                        walk.coverage == HEAP_UNKNOWN ? "None" : "Not all",
                                        walk.trouble));
        }
        return walk.is_worth_retrying;
    }
    if (allocator->note && allocator->note->has_all_pages && !allocator->note->is_ahead) {
        range_vector runs = other_allocator_pages(books->still, allocator->note);
        double bytes = 0;
        FOR_EACH (run, runs) {
            bytes += claims_sum(claims_take(&books->claims, run->low, run->high));
        }
        if (mimalloc_gauges_apply_to(allocator->name)) {
            double *gauges = books->figures + FIGURE_FIRST_GAUGE;
            gauges[GAUGE_MAPPED] = (double)mimalloc_gauges_mapped(books->still, &runs);
            gauges[GAUGE_RESIDENT] = bytes;
            books->figures[FIGURE_GAUGE_AGE] = 0;
        }
        free(runs.items);
        accounting->has_whole_heap = sampled_account_divide(books, bytes);
        note_estimate(accounting);
    }
    return false;
}

/* Enters what nothing has claimed of the anonymous memory. */
static void enter_rest(struct accounting *accounting, double bytes) {
    struct books *books = &accounting->books;
    const struct still *still = books->still;
    const char *allocator = accounting->allocator.name;
    bool is_mapped = accounting->has_whole_heap;
    if (!is_mapped && sampled_account_has_gauge(still, GAUGE_ALLOCATED) &&
        sampled_account_has_gauge(still, GAUGE_RESIDENT)) {
        double heap = fmin(bytes, (double)still->gauges.bytes[GAUGE_RESIDENT]);
        is_mapped = sampled_account_divide(books, heap);
        bytes -= heap;
        account_add_gap(accounting->profile,
                        temp_format("The heap's parts are by %s's own figures, which count "
                                    "untouched pages too, so they may hide some mappings.",
                                    allocator));
    }
    if (is_mapped) {
        books_add(books, PART_MAPPED, bytes);
        charges_add_place(
            &books->charges, CHARGE_MAPPED,
            still->has_library
                ? still->ledger.summary.is_attached
                      ? "[mapped before the attachment, by the loader, or by a direct system call]"
                      : "[mapped before a fork, by the loader, or by a direct system call]"
                : "[anonymous mappings]",
            bytes);
        return;
    }
    double live = sampled_account_take_live(books, bytes);
    if (live > 0) {
        note_estimate(accounting);
    }
    books_add(books, PART_OTHER, bytes - live);
    charges_add_place(&books->charges, CHARGE_OTHER,
                      live > 0 ? "[anonymous memory: free heap, or else unseen mappings]"
                               : UNEXPLAINED,
                      bytes - live);
    if (allocator) {
        account_add_gap(
            accounting->profile,
            accounting->allocator.is_known
                ? temp_format("The pages of %s could not be told from other anonymous memory. That "
                              "needs libheapprof.so in the process, ahead of the allocator.",
                              allocator)
                : "A malloc is in use whose layout heapprof does not know, so its pages count as other.");
    }
}

/* `other` is what the kernel has and no part explains. Shares are rounded, and most of them are of
 * files, so that part gives way if the sum is too large. */
static struct account close_books(const struct books *books) {
    struct account account = account_blank();
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        account.figures[i] =
            isnan(books->figures[i]) ? ACCOUNT_UNKNOWN : llround(books->figures[i]);
    }
    int64_t *figures = account.figures;
    int64_t rest = figures[FIGURE_RESIDENT];
    for (size_t i = 0; i < PART_COUNT; i++) {
        rest -= figures[i] > 0 ? figures[i] : 0;
    }
    if (rest < 0 && figures[PART_FILES] >= -rest) {
        figures[PART_FILES] += rest;
        rest = 0;
    }
    rest += figures[PART_OTHER] > 0 ? figures[PART_OTHER] : 0;
    figures[PART_OTHER] = rest > 0 ? rest : 0;
    figures[FIGURE_PROCESSES] = 1;
    return account;
}

static int by_address(const void *one, const void *other) {
    return COMPARE(((const struct sampled_block *)one)->entry.key,
                   ((const struct sampled_block *)other)->entry.key);
}

static void open_books(struct books *books, const struct still *still, bool counts_shares) {
    *books = (struct books){still};
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        books->figures[i] = NAN;
    }
    claims_open(&books->claims, still, counts_shares);
    if (still->has_library) {
        samples_read(&books->samples, &still->ledger.ledger);
        VECTOR_SORT(books->samples.blocks, by_address);
    }
    enter_totals(books, counts_shares);
}

struct account accounting_make(struct profile *profile, const struct still *still,
                               const module_vector *modules, struct accounting_terms terms,
                               bool *is_worth_retrying) {
    struct accounting accounting = {.profile = profile};
    struct books *books = &accounting.books;
    open_books(books, still, terms.counts_shares);
    mapped_account_profiler(books, modules);
    if (terms.obstacle) {
        account_add_gap(profile,
                        temp_format("The heap was not walked, so its free part is unknown: %s",
                                    terms.obstacle));
    } else {
        accounting.allocator = other_allocator_identify(still);
        *is_worth_retrying = enter_heap(&accounting);
        uint64_t pause = still->pause / CLOCK_MILLISECOND;
        books->figures[FIGURE_PAUSE] = (double)pause;
    }
    if (!still->has_library && !modules_find(modules, "libheapprof")) {
        account_add_gap(profile, "To see the code behind each part, start the program with "
                                 "heapprof run, or with LD_PRELOAD=libheapprof.so.");
    }
    if (accounting.allocator.is_known) {
        mapped_account_allocator(books, modules, accounting.allocator.name);
    }
    mapped_account_stacks(books, modules);
    arena_account_enter(books);
    mapped_account_known(books, modules);
    enter_rest(&accounting, mapped_account_rest(books));
    struct account account = close_books(books);
    account.allocator = accounting.allocator.name ? accounting.allocator.name
                        : terms.obstacle          ? NULL
                                                  : "glibc";
    add_cgroup(&account, still->pid);
    charges_finish(&books->charges, profile);
    samples_free(&books->samples);
    claims_close(&books->claims);
    return account;
}

bool accounting_from_status(struct account *account, struct profile *profile, pid_t pid,
                            const char *obstacle) {
    static const struct {
        enum figure figure;
        const char *field;
    } fields[] = {{FIGURE_RESIDENT, "VmRSS"},      {FIGURE_ANONYMOUS, "RssAnon"},
                  {PART_OTHER, "RssAnon"},         {PART_FILES, "RssFile"},
                  {PART_SHARED, "RssShmem"},       {FIGURE_SWAP, "VmSwap"},
                  {FIGURE_HUGETLB, "HugetlbPages"}};
    struct status_file status;
    if (!status_file_read(&status, pid) || !*status_file_field(&status, "VmRSS")) {
        return false;
    }
    *account = account_blank();
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        account->figures[fields[i].figure] = (int64_t)status_file_number(&status, fields[i].field)
                                             << 10;
    }
    account->figures[FIGURE_PROCESSES] = 1;
    add_cgroup(account, pid);
    struct charges charges = {0};
    charges_add_place(&charges, CHARGE_OTHER, UNEXPLAINED, (double)account->figures[PART_OTHER]);
    charges_finish(&charges, profile);
    account_add_gap(profile, temp_format("Only the kernel's totals could be read, in which shared "
                                         "pages count in full: %s",
                                         obstacle));
    return true;
}
