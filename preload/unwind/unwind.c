#include "unwind/unwind.h"

#include "base/assertion.h"
#include "base/frame.h"
#include "base/system.h"
#include "unwind/cgo.h"
#include "unwind/registry.h"
#include "unwind/rule_cache.h"
#include "unwind/stack_memory.h"

/* The image that a walk is in, in the form that its loop needs. */
struct image_span {
    uintptr_t start, size;
    uint64_t to_frame;         /* added to an address */
    const struct image *image; /* NULL in generated code */
};

/* A stack often leaves a plugin and comes back to it, so a walk remembers the last two. */
struct visited {
    struct image transients[2];
    unsigned found;
};

struct walk {
    struct unwind_registers at;
    struct stack_window window;
    uintptr_t fp_source; /* where FP was read from, or 0 if the trail has that already */
    uintptr_t link;      /* the link register, just after a signal frame; otherwise 0 */
    bool sp_is_lost;
    bool in_goroutine;
    struct trail *trail;
};

/* Where a step has led: to a return address, to one that is known to follow a call, to code that a
 * signal interrupted, or nowhere. */
enum step {
    STEP_TAKEN,
    STEP_VERIFIED,
    STEP_INTERRUPTED,
    STEP_LAST,
    STEP_FIBER_ENTRY,
    STEP_FAILED,
    STEP_LOST_IN_GO
};

static const char *startup_error;

static struct image *find_transient(struct visited *seen, uintptr_t address) {
    for (unsigned i = 0; i < seen->found && i < COUNT_OF(seen->transients); i++) {
        if (image_holds(&seen->transients[i], address)) {
            return &seen->transients[i];
        }
    }
    struct image *image = &seen->transients[seen->found % COUNT_OF(seen->transients)];
    if (!image_find_transient(address, image)) {
        return NULL;
    }
    seen->found++;
    return image;
}

static NOINLINE struct image_span enter_image(struct visited *seen, uintptr_t address,
                                              struct trail *trail) {
    struct image *image = image_find_permanent(address);
    bool transient = !image;
    if (transient && !(image = find_transient(seen, address))) {
        return (struct image_span){0};
    }
    /* Pairs with the release in registry_identify. */
    const struct module *module = atomic_load_explicit(&image->module, memory_order_acquire);
    if (!module && !(module = registry_identify(image))) {
        return (struct image_span){0};
    }
    if (transient && trail) {
        trail_add_plugin(trail, (struct trail_plugin){module, address, image->bias});
    }
    return (struct image_span){image->start, image->size, FRAME_MAKE(module->id, 0) - image->bias,
                               image};
}

static COLD struct rule learn(const struct image *image, uintptr_t address, uint64_t frame,
                              enum learn_place place) {
    struct rule rule = machine_signal_rule(address + 1);
    if (rule.kind == RULE_NONE && (rule = learn_rule(image, address, place)).kind == RULE_NONE) {
        return (struct rule){.kind = RULE_UNUSABLE};
    }
    if (rule.kind == RULE_NO_DATA && cgo_is_go_image(image)) {
        rule.kind = RULE_GO;
    }
    rule_cache_add(frame, rule);
    return rule;
}

/* Returns RULE_NONE if the address is no code at all. */
static NOINLINE struct rule guess_outside_images(uintptr_t address, enum step step) {
    if (frame_module(address) != FRAME_NO_MODULE) {
        return (struct rule){0};
    }
    /* An emulator's signal trampoline lies in no image. */
    return step != STEP_TAKEN || machine_follows_call(address + 1)
               ? (struct rule){.kind = RULE_NO_DATA}
               : machine_signal_rule(address + 1);
}

/* Takes a step in code that has no unwind data, where FP may hold anything. */
static enum step follow_frame_pointer(struct walk *walk) {
    const uintptr_t largest_frame = 1 << 20;
    uintptr_t record = walk->at.fp;
    struct unwind_registers caller = {.sp = record + 2 * sizeof(uintptr_t)};
    if (record - walk->at.sp > largest_frame || record % sizeof(uintptr_t) != 0 ||
        !stack_memory_read(&walk->window, record, &caller.fp) ||
        !stack_memory_read(&walk->window, record + sizeof(uintptr_t), &caller.ip) ||
        !machine_follows_call(machine_return_address(caller.ip))) {
        return STEP_FAILED;
    }
    walk->at = caller;
    walk->sp_is_lost = !MACHINE_FP_GIVES_SP;
    return STEP_VERIFIED;
}

static enum step follow_go_frame(struct walk *walk, enum step previous) {
    if (previous == STEP_TAKEN && cgo_goroutine_waits_at_fp(&walk->at)) {
        walk->at.sp = walk->at.fp;
        walk->in_goroutine = true;
    }
    /* A goroutine's first function has no caller's frame to point at. */
    uintptr_t callers_fp;
    if (walk->in_goroutine && stack_memory_read(&walk->window, walk->at.fp, &callers_fp) &&
        callers_fp == 0) {
        return STEP_FIBER_ENTRY;
    }
    return follow_frame_pointer(walk) == STEP_VERIFIED ? STEP_VERIFIED : STEP_LOST_IN_GO;
}

/* With SP only a lower bound, a walk goes on by frame pointers until a rule counts from one. */
static struct rule do_without_sp(struct rule rule, struct walk *walk) {
    if (rule.kind >= RULE_OUTERMOST || rule.from_fp) {
        walk->sp_is_lost = !rule.from_fp;
        return rule;
    }
    bool has_record =
        rule.kind == RULE_PLAIN && rule.fp_saved && rule.fp_offset + 8 == 8 * rule.ip_slot;
    return has_record ? (struct rule){.kind = RULE_NO_DATA} : (struct rule){.kind = RULE_UNUSABLE};
}

static ALWAYS_INLINE bool read_word(struct walk *walk, uintptr_t address, uintptr_t *word) {
    bool readable = stack_memory_read(&walk->window, address, word);
    if (readable && walk->trail) {
        trail_add_word(walk->trail, address, *word);
    }
    return readable;
}

/* Most code uses FP as an ordinary register, so FP joins the trail only when a rule uses it. */
static ALWAYS_INLINE bool read_fp(struct walk *walk, uintptr_t address) {
    walk->fp_source = address;
    return stack_memory_read(&walk->window, address, &walk->at.fp);
}

static ALWAYS_INLINE uintptr_t base_of(struct rule rule, struct walk *walk,
                                       const struct unwind_registers *start) {
    if (!rule.from_fp) {
        return walk->at.sp;
    }
    if (walk->trail && walk->fp_source == (uintptr_t)&start->fp) {
        trail_add(walk->trail, (intptr_t)(walk->fp_source - start->sp), walk->at.fp);
    } else if (walk->trail && walk->fp_source != 0) {
        trail_add_word(walk->trail, walk->fp_source, walk->at.fp);
    }
    walk->fp_source = 0;
    return walk->at.fp;
}

static enum step load_frame(struct rule rule, struct walk *walk, uintptr_t base) {
    bool signal = rule.kind == RULE_SIGNAL;
    uintptr_t cfa;
    /* A signal handler may have a stack of its own, above or below the one it interrupted. */
    if (!read_word(walk, base + (uintptr_t)rule.cfa_offset, &cfa) ||
        (!signal && cfa <= walk->at.sp)) {
        return STEP_FAILED;
    }
    uintptr_t ip_address = (rule.saves_at_base ? base : cfa) + 8 * (uintptr_t)rule.ip_slot;
    if (!read_fp(walk, base + (uintptr_t)rule.fp_offset) ||
        !read_word(walk, ip_address, &walk->at.ip) ||
        (signal && !read_word(walk, ip_address - MACHINE_LINK_BELOW_IP, &walk->link))) {
        return STEP_FAILED;
    }
    walk->at.sp = cfa;
    return signal ? STEP_INTERRUPTED : STEP_TAKEN;
}

static enum step follow_link(struct rule rule, struct walk *walk, uintptr_t base) {
    uintptr_t cfa = base + (uintptr_t)rule.cfa_offset;
    uintptr_t saves = rule.saves_at_base ? base : cfa;
    if (cfa < walk->at.sp || (rule.fp_saved && !read_fp(walk, saves + (uintptr_t)rule.fp_offset))) {
        return STEP_FAILED;
    }
    walk->at.sp = cfa;
    walk->at.ip = walk->link;
    return STEP_TAKEN;
}

static NOINLINE enum step take_rare_step(struct rule rule, struct walk *walk, uintptr_t base,
                                         enum step previous) {
    if (walk->trail &&
        (rule.kind == RULE_NO_DATA || rule.kind == RULE_GO || rule.kind == RULE_SIGNAL)) {
        walk->trail->repeatable = false;
    }
    switch (rule.kind) {
    case RULE_CFA_LOADED:
    case RULE_SIGNAL:
        return load_frame(rule, walk, base);
    case RULE_IN_LINK:
        return previous == STEP_INTERRUPTED ? follow_link(rule, walk, base) : STEP_FAILED;
    case RULE_NO_DATA:
        /* The loader's entry point, under every library constructor, has no unwind data. */
        return stack_memory_is_at_arguments(walk->at.sp) ? STEP_LAST : follow_frame_pointer(walk);
    case RULE_GO:
        return follow_go_frame(walk, previous);
    case RULE_OUTERMOST:
        return STEP_LAST;
    case RULE_PLANTED:
        return STEP_FIBER_ENTRY;
    default:
        return STEP_FAILED;
    }
}

static ALWAYS_INLINE enum step take_step(struct rule rule, struct walk *walk,
                                         const struct unwind_registers *start, enum step previous) {
    if (!MACHINE_FP_GIVES_SP && UNLIKELY(walk->sp_is_lost)) {
        rule = do_without_sp(rule, walk);
    }
    uintptr_t base = base_of(rule, walk, start);
    if (UNLIKELY(rule.kind != RULE_PLAIN)) {
        /* The step works on a copy, so that the loop's variables can stay in registers. */
        struct walk copy = *walk;
        enum step step = take_rare_step(rule, &copy, base, previous);
        *walk = copy;
        return step;
    }
    uintptr_t cfa = base + (uintptr_t)rule.cfa_offset;
    uintptr_t saves = rule.saves_at_base ? base : cfa;
    if (UNLIKELY(cfa <= walk->at.sp) ||
        !read_word(walk, saves + 8 * (uintptr_t)rule.ip_slot, &walk->at.ip) ||
        (rule.fp_saved && !read_fp(walk, saves + (uintptr_t)rule.fp_offset))) {
        return STEP_FAILED;
    }
    walk->at.sp = cfa;
    return STEP_TAKEN;
}

static enum stack_end end_after(enum step step) {
    return step < STEP_LAST           ? STACK_END_CUT
           : step == STEP_LAST        ? STACK_END_OUTERMOST
           : step == STEP_FIBER_ENTRY ? STACK_END_FIBER
                                      : STACK_END_LOST;
}

uint32_t unwind_stack(const struct unwind_registers *start, uint64_t *frames, uint32_t depth,
                      struct trail *trail, enum learn_place place) {
    uintptr_t lowest = start->sp - sizeof(uintptr_t);
    struct walk walk = {.at = *start,
                        .window = stack_memory_open(lowest),
                        .fp_source = (uintptr_t)&start->fp,
                        .trail = trail};
    const struct rule_table *rules = rule_cache_table();
    struct visited seen;
    seen.found = 0;
    struct image_span span = {0};
    uint32_t count = 0;
    enum step step = STEP_TAKEN;
    while (step < STEP_LAST) {
        /* A return address may belong to the next line, or the next function. */
        uintptr_t address = machine_return_address(walk.at.ip) - (step != STEP_INTERRUPTED);
        if (UNLIKELY(address - span.start >= span.size)) {
            span = enter_image(&seen, address, trail);
        }
        uint64_t frame = address + span.to_frame;
        struct rule rule;
        if (LIKELY(span.image)) {
            ASSERT(frame_module(frame) != FRAME_NO_MODULE &&
                   frame_module(frame) != FRAME_MARKER_MODULE);
            if (UNLIKELY((rule = rule_cache_find(rules, frame)).kind == RULE_NONE)) {
                rule = learn(span.image, address, frame, place);
                rules = rule_cache_table();
            }
        } else if ((rule = guess_outside_images(address, step)).kind == RULE_NONE) {
            step = STEP_FAILED;
            break;
        }
        if (LIKELY(rule.kind != RULE_PLANTED && !(span.image && span.image->ours))) {
            if (UNLIKELY(count == depth)) {
                frames[count++] = FRAME_TRUNCATED;
                break;
            }
            frames[count++] = rule.kind == RULE_SIGNAL ? FRAME_SIGNAL : frame;
        }
        step = take_step(rule, &walk, start, step);
    }
    stack_memory_close(lowest, end_after(step));
    if (trail) {
        trail->repeatable &= step <= STEP_LAST && span.image;
    }
    if (step >= STEP_FAILED || count == 0) {
        frames[count++] = step == STEP_LOST_IN_GO ? FRAME_CGO : FRAME_INCOMPLETE;
    }
    ASSERT(count >= 1 && count <= depth + 1);
    return count;
}

/* Returns whether libunwind's rules lead from here to `expected`, the return address of our caller.
 * That address lies in the two words at `callers_frame`. */
static NOINLINE bool rules_lead_to(uintptr_t expected, uintptr_t callers_frame) {
    struct unwind_registers start = UNWIND_CALLER();
    struct walk walk = {.at = start,
                        .window = {start.sp, callers_frame + sizeof(uintptr_t) + 1 - start.sp}};
    const struct image *ours = image_find_ours();
    enum step step = ours ? STEP_TAKEN : STEP_FAILED;
    for (int i = 0; i < MACHINE_STEPS_TO_CALLER + 1 && step == STEP_TAKEN; i++) {
        struct rule rule = learn_rule(ours, machine_return_address(walk.at.ip) - 1, LEARN_IN_PLACE);
        step = rule.kind == RULE_PLAIN ? take_step(rule, &walk, &start, step) : STEP_FAILED;
    }
    return step == STEP_TAKEN && machine_return_address(walk.at.ip) == expected;
}

/* learn.c hands libunwind a struct whose layout has changed between its releases, with no change of
 * soname. With the wrong layout every step fails, so a step whose outcome we know is tried here.
 * That also makes libunwind bind its symbols now: binding needs more stack than a small fiber
 * has. */
NOINLINE void unwind_start(void) {
    stack_memory_start();
    registry_start();
    if (!learn_start()) {
        startup_error = "stacks are incomplete: there was no memory to start the unwinder.";
    } else if (!rules_lead_to(machine_return_address((uintptr_t)__builtin_return_address(0)),
                              (uintptr_t)__builtin_frame_address(0))) {
        startup_error = "stacks are incomplete or wrong: this system's libunwind failed a test. "
                        "Build libheapprof.so against the libunwind that it runs with.";
    }
}

const char *unwind_trouble(void) {
    return startup_error;
}
