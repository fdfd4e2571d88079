#include "unwind/last_stack.h"

#include "base/assertion.h"
#include "base/frame.h"
#include "unwind/registry.h"

/* A step reads a return address, a frame pointer and, rarely, a stack pointer. */
#define MOST_WORDS_A_STEP 3

/* Beside the spare frames, there is room for a marker and for a few frames of ours. */
static uint32_t capacity_for(uint32_t depth) {
    return depth + 2 * LAST_STACK_SPARE + 2;
}

size_t last_stack_room(uint32_t depth) {
    return (capacity_for(depth) + 1) *
           (sizeof(struct walked) + sizeof(uint64_t) + sizeof(struct stack_level) +
            MOST_WORDS_A_STEP * sizeof(struct stack_word));
}

void last_stack_start(struct last_stack *last, uint32_t depth, void *room) {
    static const uintptr_t zero;
    last->depth = depth;
    last->capacity = capacity_for(depth);
    last->walked = room;
    last->frames_end = (uint64_t *)(last->walked + last->capacity + 1) + last->capacity + 1;
    last->innermost = last->levels = (struct stack_level *)last->frames_end;
    last->words = (struct stack_word *)(last->levels + last->capacity + 1);
    last->levels[0].at.sp = UINTPTR_MAX;
    last->words[0] = (struct stack_word){&zero, 1};
}

/* The frames that have no level are the innermost, and are always from the latest walk. */
void last_stack_positions(const struct last_stack *last, uintptr_t *positions, uint32_t count) {
    const struct stack_level *level = last->innermost;
    uint32_t index = 0;
    for (const struct walked *step = last->walked;
         index < count && index < last->frame_count - level->frame_count; step++) {
        if (step->frame != 0) {
            positions[index++] = step->at.sp;
        }
    }
    for (; index < count; level--) {
        ASSERT(level > last->levels);
        if (level->frame_count != level[-1].frame_count) {
            positions[index++] = level->at.sp;
        }
    }
}

/* A library may be looked at only while its code is on the stack. So the inner ones come first. */
bool last_stack_has_plugins(const struct last_stack *last, uint32_t count) {
    for (uint32_t checked = 0; count-- > 0; checked |= last->plugins[count].bit) {
        const struct stack_plugin *plugin = &last->plugins[count];
        if (!(checked & plugin->bit) &&
            !registry_is_loaded(plugin->module, plugin->address, plugin->bias)) {
            return false;
        }
    }
    return true;
}

/* Returns the new count, or 0 if there is no room. */
static NOINLINE uint16_t add_plugin(struct last_stack *last, uint16_t count,
                                    const struct walked *step) {
    uintptr_t address = machine_return_address(step->at.ip) - 1;
    struct stack_plugin plugin = {step->plugin, address, address - frame_address(step->frame)};
    for (uint16_t i = count; plugin.bit == 0 && i-- > 0;) {
        if (last->plugins[i].module == plugin.module && last->plugins[i].bias == plugin.bias) {
            if (i + 1 == count) {
                return count;
            }
            plugin.bit = last->plugins[i].bit;
        }
    }
    if (count == LAST_STACK_MOST_PLUGINS || step->frame == 0) {
        return 0;
    }
    plugin.bit = plugin.bit ? plugin.bit : 1U << count;
    last->plugins[count] = plugin;
    return count + 1;
}

/* Returns whether the word lies between SP and the top of the thread's own stack. */
static ALWAYS_INLINE bool add_word(struct stack_word *word, uintptr_t address, uintptr_t value,
                                   uintptr_t sp, uintptr_t top) {
    *word = (struct stack_word){(const uintptr_t *)address, value};
    return LIKELY(address >= sp && address <= top - sizeof value);
}

/* Adds the words that a step reads on its way to `outer`. Returns their new count, or 0 if the step
 * depends on more than words of the thread's own stack. */
static ALWAYS_INLINE uint32_t add_words(struct stack_word *words, const struct stack_level *outer,
                                        const struct walked *step, uintptr_t top) {
    const struct rule *rule = &step->rule;
    uint32_t count = outer->word_count;
    uintptr_t sp = step->at.sp;
    uintptr_t base = rule->from_fp ? step->at.fp : sp;
    uintptr_t saves = rule->saves_at_base ? base : outer->at.sp;
    uintptr_t ip_word = saves + 8 * (uintptr_t)rule->ip_slot;
    if (LIKELY(rule->kind == RULE_PLAIN)) {
        return (!outer->needs_fp || !rule->fp_saved ||
                add_word(&words[++count], saves + (uintptr_t)rule->fp_offset, outer->at.fp, sp,
                         top)) &&
                       add_word(&words[++count], ip_word, outer->at.ip, sp, top)
                   ? count
                   : 0;
    }
    return rule->kind == RULE_CFA_LOADED &&
                   (!outer->needs_fp || add_word(&words[++count], base + (uintptr_t)rule->fp_offset,
                                                 outer->at.fp, sp, top)) &&
                   add_word(&words[++count], ip_word, outer->at.ip, sp, top) &&
                   add_word(&words[++count], base + (uintptr_t)rule->cfa_offset, outer->at.sp, sp,
                            top)
               ? count
               : 0;
}

/* Adds a level for each step from `end` inwards, as long as the steps can be repeated. Returns the
 * innermost. */
static ALWAYS_INLINE struct stack_level *
add_levels(struct last_stack *last, struct stack_level *level, const struct walked *end) {
    const uintptr_t top = last->stack_top = own_stack.top;
    const uintptr_t floor = top - own_stack.proven_bytes;
    for (const struct walked *step = end; step-- != last->walked; level++) {
        uint32_t words = 0;
        uint16_t plugins = level->plugin_count;
        if (UNLIKELY(step->at.sp < floor || step->at.sp >= top) ||
            (UNLIKELY(level == last->levels)
                 ? step->rule.kind != (last->is_cut ? RULE_PLAIN : RULE_OUTERMOST)
                 : (words = add_words(last->words, level, step, top)) == 0) ||
            (UNLIKELY(step->plugin) && (plugins = add_plugin(last, plugins, step)) == 0)) {
            break;
        }
        level[1] = (struct stack_level){
            step->at, (uint16_t)words, (uint16_t)(level->frame_count + (step->frame != 0)), plugins,
            step->rule.from_fp || (level->needs_fp && !step->rule.fp_saved)};
    }
    return level;
}

void last_stack_renew(struct last_stack *last, struct stack_level *level,
                      const struct walked *end) {
    uint64_t *frame = last->frames_end - level->frame_count;
    const uint64_t *kept = last->frames_end - last->kept_count;
    for (const struct walked *step = end, *first = last->walked; step-- != first;) {
        if (LIKELY(step->frame != 0) && *--frame != step->frame) {
            kept = kept > frame ? kept : frame + 1;
            *frame = step->frame;
        }
    }
    last->frame_count = (uint32_t)(last->frames_end - frame);
    last->kept_count = (uint32_t)(last->frames_end - kept);
    last->innermost = add_levels(last, level, end);
    ASSERT(last->frame_count >= 1 && last->frame_count <= last->capacity + 1 &&
           last->innermost - last->levels <= last->capacity);
}
