#include "sample/process.h"

#include "base/frame.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "ledger/beacon.h"
#include "ledger/sites.h"
#include "sample/allocator_pages.h"
#include "sample/busy.h"
#include "sample/filter.h"
#include "unwind/fork_gate.h"
#include "unwind/registry.h"

#include <string.h>
#include <sys/auxv.h>

struct process_state process_state;
static volatile struct beacon beacon = {BEACON_MAGIC, LEDGER_VERSION, &process_state.ledger};

/* A child inherits these. The atomic ones order nothing, so access to them is relaxed. */
static _Atomic uint32_t current_rate;
static struct process_options options;
static uint32_t last_generation;
static _Atomic uint64_t seed;
static _Atomic uint64_t forks;
/* This is the ledger that the forking thread saw. A ledger made later stays mapped in the child,
 * unused. */
static THREAD_LOCAL struct ledger *parents_ledger;
static char command[sizeof process_state.identity.command];

void process_start(const struct process_options *chosen) {
    /* Only other processes read the beacon, so without this the linker would drop it. */
    (void)beacon.version;
    options = *chosen;
    atomic_init(&seed, options.seed);
    const char *path = (const char *)getauxval(AT_EXECFN);
    text_format(command, sizeof command, "%s", text_base_name(path ? path : ""));
    if (!system_wipe_on_fork(&process_state, sizeof process_state)) {
        fork_watch_begin();
    }
    system_wipe_on_fork((void *)filter_counters, sizeof filter_counters);
    process_begin();
}

COLD uint32_t process_begin(void) {
    if (atomic_exchange_explicit(&process_state.beginning, true, memory_order_relaxed)) {
        return 0;
    }
    struct ledger_identity *identity = &process_state.identity;
    identity->started = clock_calendar();
    identity->clock_origin = clock_monotonic();
    identity->pid = (uint32_t)system_process_id();
    memcpy(identity->command, command, sizeof command);

    uint64_t difference = options.seeded ? atomic_exchange_explicit(&forks, 0, memory_order_relaxed)
                                         : hash_combine(identity->started, identity->pid);
    uint64_t mixed = atomic_load_explicit(&seed, memory_order_relaxed) + hash_word(difference);
    atomic_store_explicit(&seed, hash_next_random(&mixed), memory_order_relaxed);
    fork_gate_inherit();
    process_state.state_path = options.on_begin(identity);
    /* Pairs with the acquire in process_generation. */
    atomic_store_explicit(&process_state.generation, ++last_generation, memory_order_release);
    return last_generation;
}

static void wipe_state(void) {
    memset(&process_state, 0, sizeof process_state);
    filter_clear();
    if (fork_watch_is_needed) {
        fork_watch_begin();
    }
}

COLD bool process_look_for_fork(void) {
    enum fork_watch_finding finding = fork_watch_check();
    if (finding == FORK_WATCH_FORKED) {
        wipe_state();
    }
    return finding != FORK_WATCH_UNKNOWN;
}

void process_before_fork(void) {
    process_generation();
    atomic_fetch_add_explicit(&forks, 1, memory_order_relaxed);
    fork_gate_close();
    parents_ledger = process_ledger();
}

void process_after_fork_in_parent(void) {
    fork_gate_open();
    parents_ledger = NULL;
}

void process_after_fork_in_child(void) {
    /* An emulator may have only pretended to wipe. */
    if (!process_state_is_valid() || (process_state.identity.pid != 0 && !process_is_own())) {
        wipe_state();
    }
    process_generation();
    if (parents_ledger && busy_depth != 0) {
        ledger_detach(parents_ledger);
    } else if (parents_ledger) {
        ledger_destroy(parents_ledger);
    }
    parents_ledger = NULL;
}

struct ledger *process_parents_ledger(void) {
    return parents_ledger;
}

void process_warn_at_first_sample(const char *warning) {
    process_state.first_sample_warning = warning;
}

uint32_t process_rate(void) {
    return atomic_load_explicit(&current_rate, memory_order_relaxed);
}

void process_set_rate(uint32_t rate) {
    if (rate != 1) {
        allocator_pages_stop_measuring();
    }
    atomic_store_explicit(&current_rate, rate, memory_order_relaxed);
}

bool process_is_own(void) {
    return process_state_is_valid() && process_state.identity.pid == (uint32_t)system_process_id();
}

uint64_t process_next_seed(void) {
    uint64_t ordinal = atomic_fetch_add_explicit(&process_state.threads, 1, memory_order_relaxed);
    uint64_t state = atomic_load_explicit(&seed, memory_order_relaxed) + hash_word(ordinal);
    return hash_next_random(&state);
}

/* This and process_count_loss are sequentially consistent, so one of the two sees the other's
 * write. */
static void move_early_losses(struct ledger *ledger) {
    for (unsigned kind = 0; kind < LEDGER_LOSS_KINDS; kind++) {
        ledger_count_loss(ledger, kind, atomic_exchange(&process_state.early_losses[kind], 0));
    }
}

void process_count_loss(enum ledger_loss kind) {
    if (!process_state_is_valid()) {
        return;
    }
    atomic_fetch_add(&process_state.early_losses[kind], 1);
    busy_begin();
    struct ledger *ledger = atomic_load(&process_state.ledger);
    if (ledger) {
        move_early_losses(ledger);
    }
    busy_end();
}

static void describe(struct ledger *ledger) {
    ledger_set_period(ledger, process_rate());
    sites_add_module(ledger, FRAME_MAIN_MODULE, registry_describe);
}

static void publish(struct ledger *ledger) {
    /* Pairs with the acquire in process_ledger. */
    atomic_store(&process_state.ledger, ledger);
    move_early_losses(ledger);
}

void process_adopt_ledger(struct ledger *ledger) {
    describe(ledger);
    publish(ledger);
}

void process_drop_ledger(struct ledger *ledger) {
    if (atomic_compare_exchange_strong(&process_state.ledger, &ledger, NULL)) {
        filter_clear();
    }
}

/* Threads that race each make a ledger, and all go on with the one that was ready first. So none
 * waits, and none drops its sample. */
static struct ledger *make_ledger(void) {
    struct ledger *present = process_ledger();
    if (present || options.memory_cap == 0 || process_generation() == 0 ||
        (present = process_ledger())) {
        return present;
    }
    struct ledger *fresh = ledger_create(&process_state.identity, options.memory_cap,
                                         (struct ledger_home){process_state.state_path});
    if (!fresh) {
        return process_ledger();
    }
    describe(fresh);
    if (!atomic_compare_exchange_strong(&process_state.chosen, &present, fresh)) {
        ledger_discard(fresh);
        fresh = present;
    } else if (process_state.first_sample_warning) {
        log_line(LOG_ERROR, "%s", process_state.first_sample_warning);
    }
    ledger_name_file(fresh);
    publish(fresh);
    return fresh;
}

struct ledger *process_require_ledger_for_space(void) {
    /* Signals are blocked because a child that a handler forked here would go on to adopt its
     * parent's state file. */
    uint64_t mask = system_block_signals();
    struct ledger *ledger = make_ledger();
    system_restore_signals(mask);
    return ledger;
}

struct ledger *process_require_ledger(void) {
    struct ledger *ledger = process_require_ledger_for_space();
    if (ledger) {
        atomic_store(&process_state.is_ledger_wanted, true);
    }
    return ledger;
}

bool process_is_worth_a_profile(void) {
    const struct ledger *ledger = process_ledger();
    return ledger &&
           (atomic_load(&process_state.is_ledger_wanted) || ledger_header(ledger)->latest_sample ||
            ledger_has_notable_mappings(ledger_header(ledger)));
}
