#include "stacks/frame_search.h"

#include "base/system.h"
#include "stacks/cpu_state.h"
#include "symbols/call_sites.h"

#include <string.h>

#define FARTHEST (UINT64_C(128) << 10)
#define LONGEST_PROLOGUE 48
/* A function saves up to five registers between its frame pointer and its variables. */
#define SAVED_BYTES 40

/* Returns the room that an x86 prologue makes for variables. What earlier calls have left there
 * looks just like frames. */
static uint64_t size_of_variables(int memory, uint64_t function) {
    uint8_t code[LONGEST_PROLOGUE + sizeof(uint32_t)] = {0};
    system_read_at(memory, code, sizeof code, function);
    for (size_t i = 0; CPU_MACHINE == EM_X86_64 && i + 3 < LONGEST_PROLOGUE; i++) {
        int32_t size;
        memcpy(&size, code + i + 3, sizeof size);
        if (memcmp(code + i, "\x48\x83\xec", 3) == 0) {
            return code[i + 3] <= INT8_MAX ? code[i + 3] : 0;
        }
        if (memcmp(code + i, "\x48\x81\xec", 3) == 0) {
            return size > 0 ? (uint64_t)size : 0;
        }
    }
    return 0;
}

struct frame_search frame_search_begin(struct code_map *map, struct stack_view *stack,
                                       uint64_t function, uint64_t stack_pointer) {
    uint64_t lowest = stack_pointer + (function ? size_of_variables(stack->memory, function) : 0);
    return (struct frame_search){map, stack, function, lowest, lowest};
}

/* A call may reach the function through a stub of the linker's, which is an indirect jump. */
static bool calls_another(const struct frame_search *search, const uint8_t *end, uint64_t address) {
    int32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    uint64_t target = address + (uint64_t)(int64_t)distance;
    uint8_t code[8];
    return CPU_MACHINE == EM_X86_64 && search->function && end[-5] == 0xe8 &&
           target != search->function &&
           system_read_at(search->stack->memory, code, sizeof code, target) == sizeof code &&
           !memmem(code, sizeof code, "\xff\x25", 2);
}

static bool could_be_frame(const struct frame_search *search, uint64_t place, uint64_t address) {
    uint8_t code[CALL_SITES_LONGEST];
    uint64_t within;
    /* Just where the prologue says, the function may also have been jumped to. */
    return code_map_find(search->map, address, &within) &&
           system_read_at(search->stack->memory, code, sizeof code, address - sizeof code) ==
               sizeof code &&
           call_sites_end_with_call(CPU_MACHINE, code) &&
           (place - search->lowest <= SAVED_BYTES ||
            !calls_another(search, code + sizeof code, address));
}

uint64_t frame_search_next(struct frame_search *search) {
    uint64_t address;
    while (search->next - search->lowest < FARTHEST &&
           stack_view_load(search->stack, search->next + sizeof address, &address)) {
        uint64_t place = search->next;
        search->next += sizeof place;
        if (could_be_frame(search, place, address)) {
            return place;
        }
    }
    return 0;
}
