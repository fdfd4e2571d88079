#include "unwind/unwind.h"

#include "base/assertion.h"
#include "base/frame.h"
#include "base/system.h"
#include "unwind/cgo.h"
#include "unwind/learn.h"
#include "unwind/registry.h"
#include "unwind/rule_cache.h"
#include "unwind/stack_memory.h"

struct walk {
    struct unwind_registers at;
    struct stack_window window;
    uintptr_t link; /* the link register, just after a signal frame; otherwise 0 */
    bool sp_is_lost;
    bool in_goroutine;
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

static NOINLINE struct image *find_image(uintptr_t address, struct image *transient) {
    struct image *image = image_find_permanent(address);
    return image ? image : image_find_transient(address, transient) ? transient : NULL;
}

/* Returns false if the address is in no image. */
static NOINLINE bool find_span(uintptr_t address, struct image_span *span) {
    struct image transient;
    struct image *image = find_image(address, &transient);
    /* Pairs with the release in registry_identify. */
    const struct module *module =
        image ? atomic_load_explicit(&image->module, memory_order_acquire) : NULL;
    if (!module && !(image && (module = registry_identify(image)))) {
        return false;
    }
    *span = (struct image_span){image->start, image->size, FRAME_MAKE(module->id, 0) - image->bias,
                                image == &transient ? module : NULL, !image->ours};
    return true;
}

/* Returns NULL in generated code. `checked` has a bit for each plugin that this walk has found to
 * be loaded still. */
static ALWAYS_INLINE const struct image_span *enter_image(struct last_stack *last,
                                                          uintptr_t address, uint32_t *checked) {
    for (uint32_t i = 0; i < LAST_STACK_SPANS; i++) {
        struct image_span *span = &last->spans[i];
        if (address - span->start < span->size) {
            if (LIKELY(!span->plugin) || (*checked >> i & 1) ||
                registry_is_loaded(span->plugin, address,
                                   FRAME_MAKE(span->plugin->id, 0) - span->to_frame)) {
                *checked |= 1U << i;
                return span;
            }
            span->size = 0;
        }
    }
    uint32_t oldest = last->spans_found % LAST_STACK_SPANS;
    if (!find_span(address, &last->spans[oldest])) {
        return NULL;
    }
    last->spans_found++;
    *checked |= 1U << oldest;
    return &last->spans[oldest];
}

static COLD struct rule learn(uintptr_t address, uint64_t frame, enum unwind_manner manner) {
    struct image transient;
    const struct image *image = find_image(address, &transient);
    enum learn_place place = manner == UNWIND_ON_SMALL_STACK ? LEARN_ON_SIDE_STACK : LEARN_IN_PLACE;
    struct rule rule = machine_signal_rule(address + 1);
    if (!image ||
        (rule.kind == RULE_NONE && (rule = learn_rule(image, address, place)).kind == RULE_NONE)) {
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
    return stack_memory_read(&walk->window, address, word);
}

static ALWAYS_INLINE bool read_fp(struct walk *walk, uintptr_t address) {
    return read_word(walk, address, &walk->at.fp);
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

static ALWAYS_INLINE enum step take_step(const struct rule *rule, struct walk *walk,
                                         enum step previous) {
    struct rule without_sp;
    if (!MACHINE_FP_GIVES_SP && UNLIKELY(walk->sp_is_lost)) {
        without_sp = do_without_sp(*rule, walk);
        rule = &without_sp;
    }
    uintptr_t base = rule->from_fp ? walk->at.fp : walk->at.sp;
    if (UNLIKELY(rule->kind != RULE_PLAIN)) {
        /* The step works on a copy, so that the loop's variables can stay in registers. */
        struct walk copy = *walk;
        enum step step = take_rare_step(*rule, &copy, base, previous);
        *walk = copy;
        return step;
    }
    uintptr_t cfa = base + (uintptr_t)rule->cfa_offset;
    uintptr_t saves = rule->saves_at_base ? base : cfa;
    if (UNLIKELY(cfa <= walk->at.sp) ||
        !read_word(walk, saves + 8 * (uintptr_t)rule->ip_slot, &walk->at.ip) ||
        (rule->fp_saved && !read_fp(walk, saves + (uintptr_t)rule->fp_offset))) {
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

/* Fills in the frame, which is 0 if it is left out, and the rule, which is RULE_NONE if the address
 * is no code at all. This is for all but a known plain rule of the host's. */
static NOINLINE void describe_rarely(struct walked *walked, const struct image_span *span,
                                     uintptr_t address, enum step step, enum unwind_manner manner) {
    if (span->size == 0) {
        walked->rule = guess_outside_images(address, step);
    } else if (walked->rule.kind == RULE_NONE) {
        walked->rule = learn(address, walked->frame, manner);
    }
    walked->frame = walked->rule.kind == RULE_PLANTED || (span->size != 0 && !span->is_hosts) ? 0
                    : walked->rule.kind == RULE_SIGNAL ? FRAME_SIGNAL
                                                       : walked->frame;
}

/* For a walk that has not met the last one. Returns the end of what has been walked. */
static struct walked *end_whole_walk(struct last_stack *last, struct walked *end, uint32_t frames,
                                     enum step step) {
    last->is_cut = step < STEP_LAST && frames > last->depth;
    last->has_marker =
        frames == 0 || (step != STEP_LAST && step != STEP_FIBER_ENTRY && !last->is_cut);
    if (last->has_marker) {
        *end++ = (struct walked){.frame = step == STEP_LOST_IN_GO ? FRAME_CGO : FRAME_INCOMPLETE};
    }
    return end;
}

NOINLINE void unwind_walk(struct last_stack *last, struct stack_level *level,
                          const struct unwind_registers *start, enum unwind_manner manner) {
    uintptr_t lowest = start->sp - sizeof(uintptr_t);
    struct walk walk = {.at = *start, .window = stack_memory_open(lowest)};
    static const struct image_span outside_images;
    const struct image_span *span = &outside_images;
    uint32_t checked_spans = 0;
    struct walked *end = last->walked;
    const struct walked *limit =
        end + last->depth + 1 + (manner == UNWIND_OFTEN ? LAST_STACK_SPARE : 0);
    uint32_t left_out = 0;
    enum step step = STEP_TAKEN;
    do {
        bool is_plain_return =
            step != STEP_INTERRUPTED && (MACHINE_FP_GIVES_SP || !walk.sp_is_lost);
        if (LIKELY(is_plain_return) && last_stack_meets(last, &level, &walk.at)) {
            if (LIKELY(last_stack_suits(last, level, end, left_out))) {
                stack_memory_close(lowest, last->is_cut ? STACK_END_CUT : STACK_END_OUTERMOST);
                last_stack_renew(last, level, end);
                return;
            }
            level = last->levels;
        }
        /* A return address may belong to the next line, or the next function. */
        uintptr_t address = machine_return_address(walk.at.ip) - (step != STEP_INTERRUPTED);
        if (UNLIKELY(address - span->start >= span->size) &&
            !(span = enter_image(last, address, &checked_spans))) {
            span = &outside_images;
        }
        struct walked *here = end;
        here->at = walk.at;
        here->frame = address + span->to_frame;
        here->plugin = span->plugin;
        rule_cache_find(rule_cache_table(), here->frame, &here->rule);
        if (UNLIKELY(here->rule.kind != RULE_PLAIN) || UNLIKELY(!span->is_hosts)) {
            describe_rarely(here, span, address, step, manner);
            if (here->rule.kind == RULE_NONE) {
                step = STEP_FAILED;
                break;
            }
            left_out += here->frame == 0;
            limit += here->frame == 0 && limit < last->walked + last->capacity;
        }
        step = LIKELY(++end != limit) ? take_step(&here->rule, &walk, step) : step;
        if (UNLIKELY(!is_plain_return)) {
            here->rule.kind = RULE_NONE;
        }
    } while (step < STEP_LAST && end != limit);
    uint32_t frames = (uint32_t)(end - last->walked) - left_out;
    stack_memory_close(lowest, end_after(step));
    last_stack_renew(last, last->levels, end_whole_walk(last, end, frames, step));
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
        step = rule.kind == RULE_PLAIN ? take_step(&rule, &walk, step) : STEP_FAILED;
    }
    return step == STEP_TAKEN && machine_return_address(walk.at.ip) == expected;
}

/* learn.c hands libunwind a struct whose layout has changed between its releases, with no change of
 * soname. With the wrong layout every step fails, so a step whose outcome we know is tried here.
 * That also makes libunwind bind its symbols now: binding needs more stack than a small fiber
 * has. */
NOINLINE void unwind_start(pthread_t main_thread) {
    stack_memory_start(main_thread);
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
