/* A wrapper keeps the context of the allocator that it wraps. So a thread that reads the
 * interpreter's table of functions while it changes gets a pair that works. */
#include "runtime/python_objects.h"

#include "runtime/triggers.h"
#include "sample/countdown.h"
#include "sample/filter.h"
#include "sample/lease.h"
#include "unwind/registry.h"

#include <string.h>
#include <sys/mman.h>

/* pymalloc leaves larger blocks to malloc, where they are sampled. */
#define LARGEST_OBJECT 512
/* The hooks of Python's development mode add this to each block. */
#define DEBUG_PADDING 24

/* These are PYMEM_DOMAIN_MEM and PYMEM_DOMAIN_OBJ. The first, for raw memory, is malloc's. */
enum { DOMAIN_MEMORY = 1, DOMAIN_OBJECTS, DOMAINS };

static struct python_allocator originals[DOMAINS];
static size_t largest;
static THREAD_LOCAL bool is_in_wrapper;
static atomic_flag is_changing = ATOMIC_FLAG_INIT;

static void unwrap(void);

static ALWAYS_INLINE bool is_object(size_t size) {
    /* pymalloc leaves a block of no bytes to malloc too. */
    return size - 1 < largest;
}

/* By way of this pointer, a preloaded library is linked without what only attaching needs. */
static struct sampler_ticket (*take_ticket)(size_t size) = sampler_take_ticket;

static struct sampler_ticket take_under_lease(size_t size) {
    /* The countdown is malloc's too, and must go on even if the wrappers cannot leave. */
    struct sampler_ticket ticket = lease_take_ticket(size);
    if (python.mode != PYTHON_OBJECTS || lease_check() == 0) {
        unwrap();
        ticket.rate = 0;
    }
    return ticket;
}

static NOINLINE void *record(struct sampler_ticket ticket, void *block, size_t size,
                             struct unwind_registers caller) {
    is_in_wrapper = true;
    uint64_t now = sampler_record(ticket, sampler_pool_block(block), size, &caller);
    is_in_wrapper = false;
    if (now != 0) {
        triggers_after_sample(now);
    }
    return block;
}

static NOINLINE void *due_malloc(void *context, size_t size, int domain) {
    struct sampler_ticket ticket = take_ticket(size);
    return record(ticket, originals[domain].malloc(context, size), size, UNWIND_CALLER());
}

static NOINLINE void *due_calloc(void *context, size_t count, size_t size, int domain) {
    struct sampler_ticket ticket = take_ticket(count * size);
    return record(ticket, originals[domain].calloc(context, count, size), count * size,
                  UNWIND_CALLER());
}

/* A block of malloc's that shrinks stays there. It counts as an object from then on, and the hold
 * keeps realloc from counting it too. */
static ALWAYS_INLINE void *call_realloc(void *context, void *old, size_t size, int domain) {
    if (!is_object(size)) {
        return originals[domain].realloc(context, old, size);
    }
    uint64_t left = countdown_hold();
    void *block = originals[domain].realloc(context, old, size);
    countdown_resume(left);
    return block;
}

static NOINLINE void *sampled_realloc(void *context, void *old, size_t size, int domain,
                                      bool is_due) {
    struct sampler_ticket ticket = is_due ? take_ticket(size) : (struct sampler_ticket){0};
    struct sampler_removal removal;
    sampler_begin_resize(sampler_pool_block(old), &removal);
    void *block = call_realloc(context, old, size, domain);
    ticket.born = sampler_end_resize(&removal, block != NULL);
    return record(ticket, block, size, UNWIND_CALLER());
}

static NOINLINE void sampled_free(void *context, void *block, int domain) {
    sampler_free(sampler_pool_block(block));
    originals[domain].free(context, block);
}

#define DEFINE_WRAPPERS(name, domain)                                                              \
    static void *name##_malloc(void *context, size_t size) {                                       \
        return LIKELY(is_object(size)) && UNLIKELY(countdown_take(size))                           \
                   ? due_malloc(context, size, domain)                                             \
                   : originals[domain].malloc(context, size);                                      \
    }                                                                                              \
    static void *name##_calloc(void *context, size_t count, size_t size) {                         \
        return is_object(count * size) && UNLIKELY(countdown_take(count * size))                   \
                   ? due_calloc(context, count, size, domain)                                      \
                   : originals[domain].calloc(context, count, size);                               \
    }                                                                                              \
    static void *name##_realloc(void *context, void *old, size_t size) {                           \
        bool is_due = is_object(size) && countdown_take(size);                                     \
        return UNLIKELY(is_due || filter_may_hold((uintptr_t)old))                                 \
                   ? sampled_realloc(context, old, size, domain, is_due)                           \
                   : call_realloc(context, old, size, domain);                                     \
    }                                                                                              \
    static void name##_free(void *context, void *block) {                                          \
        if (UNLIKELY(filter_may_hold((uintptr_t)block))) {                                         \
            sampled_free(context, block, domain);                                                  \
        } else {                                                                                   \
            originals[domain].free(context, block);                                                \
        }                                                                                          \
    }

DEFINE_WRAPPERS(memory, DOMAIN_MEMORY)
DEFINE_WRAPPERS(object, DOMAIN_OBJECTS)

static const struct python_allocator WRAPPERS[DOMAINS] = {
    [DOMAIN_MEMORY] = {NULL, memory_malloc, memory_calloc, memory_realloc, memory_free},
    [DOMAIN_OBJECTS] = {NULL, object_malloc, object_calloc, object_realloc, object_free}};

static void change_state(enum python_state from, enum python_state to) {
    atomic_compare_exchange_strong(&python.state, &from, to);
}

/* Only Python's own allocators have a name. A tool such as tracemalloc would drop a wrapper that
 * came after its own as it stopped, and frees would be missed from then on. */
static void wrap_if_bare(void) {
    bool can_wrap = python.allocator_name && python.get_allocator && python.set_allocator;
    const char *name = can_wrap ? python.allocator_name() : "malloc";
    if (!name) {
        return;
    }
    bool is_pymalloc = text_after_prefix(name, "pymalloc");
    if (!is_pymalloc && !text_after_prefix(name, "mimalloc")) {
        python.on_chance = NULL;
        return;
    }
    largest =
        !is_pymalloc ? SIZE_MAX : LARGEST_OBJECT - (strstr(name, "debug") ? DEBUG_PADDING : 0);
    for (int domain = DOMAIN_MEMORY; domain < DOMAINS; domain++) {
        struct python_allocator allocator;
        python.get_allocator(domain, &allocator);
        originals[domain] = allocator;
        allocator = WRAPPERS[domain];
        allocator.context = originals[domain].context;
        python.set_allocator(domain, &allocator);
    }
    change_state(PYTHON_WITH_FRAMES, PYTHON_WITH_OBJECTS);
}

/* Each sample of malloc or mmap checks again, since from 3.12 on an interpreter that ends and
 * starts afresh drops the wrappers. Only one thread asks at a time, so none waits for the
 * interpreter. */
static void wrap(void) {
    if (!is_in_wrapper && !atomic_flag_test_and_set(&is_changing)) {
        wrap_if_bare();
        atomic_flag_clear(&is_changing);
    }
}

/* An attachment's wrappers take themselves out, since its command may have been killed. They stay
 * while another tool's lie on top of them. */
static COLD void unwrap(void) {
    if (python.is_finalizing() || atomic_flag_test_and_set(&is_changing)) {
        return;
    }
    bool is_on_top = true;
    for (int domain = DOMAIN_MEMORY; domain < DOMAINS; domain++) {
        struct python_allocator present;
        python.get_allocator(domain, &present);
        is_on_top &= present.malloc == WRAPPERS[domain].malloc;
    }
    for (int domain = DOMAIN_MEMORY; is_on_top && domain < DOMAINS; domain++) {
        python.set_allocator(domain, &originals[domain]);
    }
    if (is_on_top) {
        change_state(PYTHON_WITH_OBJECTS, PYTHON_WITH_FRAMES);
    }
    atomic_flag_clear(&is_changing);
}

void python_objects_set_mode(enum python_mode mode) {
    python.mode = mode;
    python.on_chance = mode == PYTHON_OBJECTS ? wrap : NULL;
}

void python_objects_begin_attachment(enum python_mode mode) {
    take_ticket = take_under_lease;
    python_objects_set_mode(mode);
    python_search_program();
    if (python.on_chance && python_is_readable() && python.is_permanent &&
        !python.is_finalizing()) {
        wrap();
    }
}

bool python_objects_judge_mapping(uintptr_t caller, size_t size, int flags) {
    bool is_like_arena = largest == SIZE_MAX ? (flags & MAP_NORESERVE) != 0
                                             : size == (size_t)1 << python.layout->arena_bits &&
                                                   flags == (MAP_PRIVATE | MAP_ANONYMOUS);
    /* The module mmap lets go of the interpreter's lock for its call. Before 3.12, a subinterpreter
     * holds it by another state than the thread's own. */
    return is_like_arena && python.mode == PYTHON_OBJECTS && caller - python.start < python.size &&
           (python.is_permanent || registry_is_loaded(python.module, caller, python.bias)) &&
           python.running_thread();
}
