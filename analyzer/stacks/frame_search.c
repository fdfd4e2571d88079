#include "stacks/frame_search.h"

#include "base/system.h"
#include "stacks/cpu_state.h"
#include "symbols/call_sites.h"

#include <string.h>

#define FARTHEST (UINT64_C(128) << 10)
#define LONGEST_PROLOGUE 48
/* A function that ends in a jump to another does so within this many bytes, as a rule. */
#define LONGEST_JUMPER 1024

/* Returns the room that an x86 prologue makes for variables. What earlier calls have left there
 * looks just like frames. */
static uint64_t size_of_variables(int memory, uint64_t function, uint64_t address) {
    uint8_t code[LONGEST_PROLOGUE + sizeof(uint32_t)] = {0};
    system_read_at(memory, code, sizeof code, function);
    for (size_t i = 0;
         CPU_MACHINE == EM_X86_64 && i + 3 < LONGEST_PROLOGUE && function + i < address; i++) {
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
                                       uint64_t function, uint64_t address,
                                       uint64_t stack_pointer) {
    uint64_t lowest =
        stack_pointer + (function ? size_of_variables(stack->memory, function, address) : 0);
    return (struct frame_search){map, stack, function, lowest, lowest};
}

/* Returns where an x86 instruction leads that ends at `end`, and at `address` in the process. */
static uint64_t target_of(const uint8_t *end, uint64_t address) {
    int32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    return address + (uint64_t)(int64_t)distance;
}

/* A call may reach the function through a stub of the linker's, or through another function that
 * jumps to it. */
static bool leads_to_function(const struct frame_search *search, uint64_t target,
                              bool may_be_stub) {
    enum { JUMP = 0xe9, SHORT_JUMP = 0xeb, JUMP_SIZE = 5, STUB_JUMP_SIZE = 6, LONGEST_STUB = 8 };
    uint8_t code[LONGEST_JUMPER + JUMP_SIZE] = {0};
    if (target == search->function) {
        return true;
    }
    system_read_at(search->stack->memory, code, sizeof code, target);
    const uint8_t *stub = may_be_stub ? memmem(code, LONGEST_STUB, "\xff\x25", 2) : NULL;
    if (stub) {
        uint64_t slot =
            target_of(stub + STUB_JUMP_SIZE, target + (uint64_t)(stub - code) + STUB_JUMP_SIZE);
        system_read_at(search->stack->memory, &target, sizeof target, slot);
        return leads_to_function(search, target, false);
    }
    uint64_t within;
    struct code_file *file = code_map_find(search->map, target, &within);
    for (size_t i = 0; file && i < LONGEST_JUMPER; i++) {
        uint64_t next = code[i] == JUMP ? target_of(code + i + JUMP_SIZE, target + i + JUMP_SIZE)
                        : code[i] == SHORT_JUMP ? target + i + 2 + (uint64_t)(int8_t)code[i + 1]
                                                : 0;
        if (next == search->function && code_file_function(file, within + i) == within) {
            return true;
        }
    }
    return false;
}

static bool could_return_to(const struct frame_search *search, uint64_t address) {
    enum { CALL = 0xe8, CALL_SIZE = 5 };
    uint8_t code[CALL_SITES_LONGEST];
    const uint8_t *end = code + sizeof code;
    uint64_t within;
    if (!code_map_find(search->map, address, &within) ||
        system_read_at(search->stack->memory, code, sizeof code, address - sizeof code) !=
            sizeof code) {
        return false;
    }
    return CPU_MACHINE == EM_X86_64 && search->function && end[-CALL_SIZE] == CALL
               ? leads_to_function(search, target_of(end, address), true)
               : call_sites_end_with_call(CPU_MACHINE, code);
}

uint64_t frame_search_next(struct frame_search *search) {
    uint64_t address;
    while (search->next - search->lowest < FARTHEST &&
           stack_view_load(search->stack, search->next + sizeof address, &address)) {
        uint64_t place = search->next;
        search->next += sizeof place;
        if (could_return_to(search, address)) {
            return place;
        }
    }
    return 0;
}
