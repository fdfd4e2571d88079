#include "scan/stacks.h"

#include <string.h>
#include <sys/syscall.h>

#define WORD sizeof(uint64_t)
/* glibc's descriptor of a thread is smaller than this, and is aligned to 64. */
#define DESCRIPTOR_SIZE UINT64_C(2560)
#define DESCRIPTOR_ALIGNMENT 64
#define SMALLEST_STACK (UINT64_C(16) << 10)
#define MOST_TLS_MODULES 4096
/* The frames between exit and the system call take less than this. */
#define DEEPEST_EXIT (UINT64_C(8) << 10)

#ifdef __x86_64__
/* A function may use this much below its stack pointer. */
#define RED_ZONE 128
/* A function saves its caller's registers in so many bytes below its return address. */
#define SAVED_BELOW_RETURN (6 * WORD)
/* The thread pointer is the start of the descriptor, and thread-local data lies below it. */
#define TLS_IS_BELOW true
#define VECTOR_OFFSET WORD
#else
#define RED_ZONE 0
#define SAVED_BELOW_RETURN WORD
/* The thread pointer is the end of the descriptor, and thread-local data lies above it. */
#define TLS_IS_BELOW false
#define VECTOR_OFFSET 0
#endif

/* Returns the memory that glibc made for the thread, which its descriptor gives as an address and a
 * size. Their place differs between versions, but no other two words end just above it. */
static struct range stack_block_of(const struct still *still, uint64_t pointer) {
    uint64_t descriptor = TLS_IS_BELOW ? pointer : pointer - DESCRIPTOR_SIZE;
    for (uint64_t at = descriptor; at < descriptor + DESCRIPTOR_SIZE; at += WORD) {
        uint64_t start = still_word_at(still, at);
        uint64_t size = still_word_at(still, at + WORD);
        uint64_t room_above = TLS_IS_BELOW ? 2 * DESCRIPTOR_SIZE : size / 2;
        if (start != 0 && start < pointer && size >= SMALLEST_STACK && start + size > pointer &&
            start + size - pointer <= room_above && still_region_at(still, start) &&
            (TLS_IS_BELOW || start % still->page_size == 0)) {
            return (struct range){start, start + size};
        }
    }
    return (struct range){0};
}

/* The loader keeps a vector with the address of each module's data, and the address to free. */
static void find_thread_locals(const struct still *still, uint64_t pointer,
                               struct thread_memory *memory) {
    const struct region *region = still_region_at(still, pointer);
    if (!region) {
        return;
    }
    struct range *range = &memory->thread_locals;
    *range = (struct range){TLS_IS_BELOW ? pointer : pointer - DESCRIPTOR_SIZE,
                            pointer + DESCRIPTOR_SIZE};
    uint64_t vector = still_word_at(still, pointer + VECTOR_OFFSET);
    uint64_t count = still_word_at(still, vector - 2 * WORD);
    for (uint64_t i = 1; i <= count && i <= MOST_TLS_MODULES; i++) {
        uint64_t data = still_word_at(still, vector + 2 * WORD * i);
        if (still_word_at(still, vector + 2 * WORD * i + WORD) == 0 && data >= region->start &&
            data < region->end) {
            memory->program_locals = i == 1 ? data : memory->program_locals;
            range->low = data < range->low ? data : range->low;
            range->high =
                data + DESCRIPTOR_SIZE > range->high ? data + DESCRIPTOR_SIZE : range->high;
        }
    }
    range->low = range->low > region->start ? range->low : region->start;
    range->high = range->high < region->end ? range->high : region->end;
}

/* The frames of exit lie where those of main were, and their gaps still hold main's pointers.
 * Returns where the frames of its callers begin, or 0 if the thread has not come through it. */
static uint64_t skip_exit(const struct still *still, const struct scanned_module *libc,
                          const struct thread_registers *thread) {
    if (!libc || thread->system_call != SYS_exit_group) {
        return 0;
    }
    for (uint64_t at = thread->stack_pointer; at < thread->stack_pointer + DEEPEST_EXIT;
         at += WORD) {
        uint64_t address = still_word_at(still, at) - libc->bias;
        if (address > libc->variables.exit.low && address <= libc->variables.exit.high) {
            return at - SAVED_BELOW_RETURN;
        }
    }
    return 0;
}

static void add_thread(struct stacks *stacks, const struct still *still,
                       const module_vector *modules, const struct thread_registers *thread) {
    const struct scanned_module *libc = modules_find(modules, "libc.so");
    libc = libc ? libc : modules_find(modules, "libc-2.");
    /* What memcpy has left in the vector registers would hide leaks for as long as a thread waits.
     */
    bool has_called = libc && thread->system_call >= 0 && thread->program_counter >= libc->start &&
                      thread->program_counter < libc->end;
    struct thread_memory memory = {thread, .live_words = has_called ? thread->lasting_count
                                                                    : thread->word_count};
    find_thread_locals(still, thread->thread_pointer, &memory);
    const struct region *region = still_region_at(still, thread->stack_pointer);
    struct range block = region && strcmp(region->path, "[stack]") == 0
                             ? (struct range){region->start, region->end}
                             : stack_block_of(still, thread->thread_pointer);
    VECTOR_PUSH(stacks->whole, block);
    /* If the thread is on another stack, as a fiber or a signal handler may be, all of its own may
     * be in use. */
    if (thread->stack_pointer > block.low && thread->stack_pointer < block.high) {
        uint64_t above_exit = skip_exit(still, libc, thread);
        uint64_t live = above_exit ? above_exit : thread->stack_pointer - RED_ZONE;
        memory.live_words = above_exit ? 0 : memory.live_words;
        if (live > block.low) {
            VECTOR_PUSH(stacks->dead, {block.low, live});
            block.low = live;
        }
    }
    bool holds_locals =
        memory.thread_locals.low > block.low && memory.thread_locals.low < block.high;
    memory.stack = (struct range){block.low, holds_locals ? memory.thread_locals.low : block.high};
    VECTOR_PUSH(stacks->threads, memory);
}

static bool is_running(const struct still *still, struct range block) {
    FOR_EACH (thread, still->threads) {
        if ((thread->thread_pointer >= block.low && thread->thread_pointer < block.high) ||
            (thread->stack_pointer >= block.low && thread->stack_pointer < block.high)) {
            return true;
        }
    }
    return false;
}

/* A stack that the program supplied has no guard, and may be something else by now. */
static bool has_guard(const struct still *still, struct range block) {
    const struct region *region = still_region_at(still, block.low);
    uint64_t page = (block.low - region->start) / still->page_size;
    return block.low % still->page_size == 0 && (!region->is_readable || !region->bytes ||
                                                 !(region->copied[page / 64] >> page % 64 & 1));
}

/* glibc keeps the stacks of threads that have ended, to use them again. On x86-64 the first and the
 * third word of a descriptor are its own address, and it lies in the last page of its stack. */
static void add_ended_threads(struct stacks *stacks, const struct still *still,
                              const struct region *region, const range_vector *heap_segments) {
    for (uint64_t page = 0; page < (region->end - region->start) / still->page_size; page++) {
        if (region->copied[page / 64] == 0) {
            page |= 63;
            continue;
        }
        uint64_t start = region->start + page * still->page_size;
        if (!(region->copied[page / 64] >> page % 64 & 1) || ranges_find(heap_segments, start)) {
            continue;
        }
        for (uint64_t at = start; at < start + still->page_size; at += DESCRIPTOR_ALIGNMENT) {
            const uint64_t *words = (const uint64_t *)(region->bytes + (at - region->start));
            struct range block =
                words[0] == at && words[2] == at ? stack_block_of(still, at) : (struct range){0};
            struct thread_memory memory = {0};
            if (block.high != 0 && !is_running(still, block) && has_guard(still, block)) {
                find_thread_locals(still, at, &memory);
                VECTOR_PUSH(stacks->dead, {block.low, memory.thread_locals.low});
                VECTOR_PUSH(stacks->whole, {block.low, block.high, true});
            }
        }
    }
}

struct stacks stacks_find(const struct still *still, const module_vector *modules,
                          const range_vector *heap_segments) {
    struct stacks stacks = {0};
    FOR_EACH (thread, still->threads) {
        add_thread(&stacks, still, modules, thread);
    }
    FOR_EACH (region, still->regions) {
        if (TLS_IS_BELOW && region->bytes && region->path[0] != '/') {
            add_ended_threads(&stacks, still, region, heap_segments);
        }
    }
    return stacks;
}

void stacks_free(struct stacks *stacks) {
    free(stacks->threads.items);
    free(stacks->dead.items);
    free(stacks->whole.items);
}
