/* What belongs to one process and starts afresh in a forked child: its identity and its ledger.
 *
 * The kernel wipes this state on a fork, so a child is noticed even if it was made by a bare
 * clone, or allocates in a fork handler that runs before ours. Where it cannot, see fork_watch.h.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_PROCESS_H
#define HEAPPROF_SAMPLE_PROCESS_H

#include "base/system.h"
#include "ledger/ledger.h"
#include "sample/fork_watch.h"

struct process_options {
    uint64_t memory_cap; /* 0 if the process makes no ledger, and only adopts one */
    bool seeded;
    uint64_t seed;
    /* Runs once in each process, this one included, before anything is recorded in it. Returns
     * the path for its state file, or NULL. */
    const char *(*on_begin)(const struct ledger_identity *identity);
};

struct process_state {
    alignas(SYSTEM_LARGEST_PAGE) struct ledger *_Atomic ledger;
    _Atomic uint32_t generation; /* 0 until `identity` is valid */
    _Atomic bool beginning;
    struct ledger *_Atomic chosen; /* the same ledger, before its file has its name */
    _Atomic bool is_ledger_wanted; /* for more than mappings and threads */
    const char *state_path;
    const char *first_sample_warning;
    _Atomic uint64_t threads;
    _Atomic uint64_t early_losses[LEDGER_LOSS_KINDS]; /* while there is no ledger */
    struct ledger_identity identity;
};

extern HIDDEN struct process_state process_state;

void process_start(const struct process_options *options);

/* These three are the fork handlers. */
void process_before_fork(void);
void process_after_fork_in_parent(void);
void process_after_fork_in_child(void);

uint32_t process_begin(void);
bool process_look_for_fork(void);

/* Returns whether process_state is this process's. */
static inline bool process_state_is_valid(void) {
    return LIKELY(!fork_watch_is_needed) || process_look_for_fork();
}

/* These three are for `on_begin`. The parent's ledger may be NULL. The warning is logged if the
 * process ever needs a ledger and has adopted none. */
void process_adopt_ledger(struct ledger *ledger);
struct ledger *process_parents_ledger(void);
void process_warn_at_first_sample(const char *warning);

/* Ends all use of the ledger, if it is still the process's. It stays mapped for the threads that
 * are in the middle of something. */
void process_drop_ledger(struct ledger *ledger);

/* Returns 1 in the process that loaded the library, 2 in its forked children, and so on. Returns 0
 * while another thread is in process_begin. */
static inline uint32_t process_generation(void) {
    if (!process_state_is_valid()) {
        return 0;
    }
    /* Pairs with the release in process_begin. */
    uint32_t generation = atomic_load_explicit(&process_state.generation, memory_order_acquire);
    return LIKELY(generation != 0) ? generation : process_begin();
}

/* May return NULL until the first sample or dump. Use the ledger with signals blocked, or as busy.h
 * says. */
static inline struct ledger *process_ledger(void) {
    /* Pairs with the store in `publish`. */
    return process_state_is_valid()
               ? atomic_load_explicit(&process_state.ledger, memory_order_acquire)
               : NULL;
}

/* Returns the ledger, and makes it if need be. Returns NULL if there is no memory for it, or if
 * another thread is still beginning the process. */
struct ledger *process_require_ledger(void);
/* The same, for recording a mapping or a thread. */
struct ledger *process_require_ledger_for_space(void);
/* Returns false if the process has taken no sample and no dump, and holds little in mappings and
 * threads. Call it with signals blocked. */
bool process_is_worth_a_profile(void);

/* Returns the mean bytes between samples, or 0 during a pause. A forked child inherits it. */
uint32_t process_rate(void);
void process_set_rate(uint32_t rate);

/* Returns false in a vfork child, which runs in its parent's memory. */
bool process_is_own(void);

uint64_t process_next_seed(void);
void process_count_loss(enum ledger_loss kind);

#endif
