/* Stacks that are hard to walk, or have little room. */
#include "assembly.h"
#include "scenario.h"

#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
#define IN_PAGES(size) (((size) + PAGE - 1) / PAGE * PAGE)

MALLOC_SITE(leaf)

/* If `size` is less than whole pages, it is the lower guard that adjoins. */
static char *map_between_guards(size_t size) {
    char *memory =
        mmap(NULL, IN_PAGES(size) + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory + PAGE, IN_PAGES(size), PROT_READ | PROT_WRITE) == 0);
    return memory + PAGE;
}

/* Calls `function` with `size`. It may put `junk` in the frame pointer. */
typedef void *caller(size_t size, void *(*function)(size_t), uintptr_t junk);

static caller *generate(const void *code, size_t size) {
    char *page = memcpy(map_between_guards(PAGE), code, size);
    CHECK(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(page, page + size);
    return (caller *)page;
}

static void call_with_all_junk(caller *code) {
    uintptr_t nonsense[] = {0x1234, 0x5678, 0, (uintptr_t)leaf + 1, 0, 0};
    nonsense[4] = (uintptr_t)&nonsense[4];
    uintptr_t guarded = (uintptr_t)map_between_guards(PAGE);
    const uintptr_t junk[] = {0,
                              1,
                              UINTPTR_MAX,
                              UINTPTR_MAX - 7,
                              (uintptr_t)1 << 47,
                              guarded - 8,
                              guarded + PAGE - 8,
                              guarded + PAGE - 11,
                              (uintptr_t)&nonsense[0],
                              (uintptr_t)&nonsense[4],
                              (uintptr_t)&nonsense[0] + 3,
                              (uintptr_t)&nonsense[0] + 900 * KIB};
    for (size_t i = 0; i < sizeof junk / sizeof *junk; i++) {
        CHECK(code(CERTAIN, leaf, junk[i]));
    }
}

static caller *generate_with_junk(void) {
    return generate(CODE_WITH_JUNK, sizeof CODE_WITH_JUNK);
}

SCENARIO(generated_code_with_junk) {
    call_with_all_junk(generate_with_junk());
}

SCENARIO(generated_code_with_frame_pointer) {
    CHECK(generate(CODE_WITH_FRAME_POINTER, sizeof CODE_WITH_FRAME_POINTER)(CERTAIN, leaf, 0));
}

#define LIAR(name, claim)                                                                          \
    caller name;                                                                                   \
    ASSEMBLY_FUNCTION(name, WITH_JUNK(claim))

LIAR(claims_huge_frame, ".cfi_def_cfa_offset 0x7ffffff0")
LIAR(claims_no_frame, ".cfi_def_cfa_offset 0")
LIAR(claims_frame_pointer, ".cfi_def_cfa " FP ", 16\n.cfi_offset " FP ", -16")
LIAR(claims_other_register, ".cfi_def_cfa 12, 16")
/* The CFA is *(FP + 0), and FP is saved at FP + 0. */
LIAR(claims_loaded_frame,
     ".cfi_escape 0x0f, 3, 0x70 + " FP ", 0, 0x06, 0x10, " FP ", 2, 0x70 + " FP ", 0")
/* The CFA is loaded from address 8. */
LIAR(claims_wild_load, ".cfi_escape 0x0f, 2, 0x38, 0x06")
/* The CFA's expression jumps to its own start. */
LIAR(claims_endless_loop, ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff")
/* The CFA's expression divides by zero. */
LIAR(claims_division_by_zero, ".cfi_escape 0x0f, 3, 0x31, 0x30, 0x1b")
LIAR(claims_same_address, ".cfi_def_cfa_offset 16\n.cfi_same_value " RETURN_ADDRESS)

SCENARIO(wrong_unwind_data) {
    caller *const liars[] = {claims_huge_frame,     claims_no_frame,         claims_frame_pointer,
                             claims_other_register, claims_loaded_frame,     claims_wild_load,
                             claims_endless_loop,   claims_division_by_zero, claims_same_address};
    for (size_t i = 0; i < sizeof liars / sizeof *liars; i++) {
        call_with_all_junk(liars[i]);
    }
}

static void run_fiber(void (*entry)(void), void *stack, size_t size) {
    static ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    fiber.uc_link = &home;
    makecontext(&fiber, entry, 0);
    swapcontext(&home, &fiber);
}

SITE void wide_frame(void) {
    volatile uint8_t room[12 * KIB];
    room[0] = leaf(CERTAIN) != NULL;
    CHECK(room[0]);
}

SITE void fiber_entry(void) {
    wide_frame();
}

SCENARIO(on_fibers) {
    for (int i = 0; i < 3; i++) {
        char *stack = map_between_guards(64 * KIB);
        run_fiber(fiber_entry, stack, 64 * KIB);
        munmap(stack, 64 * KIB);
    }
}

/* Three stacks have nothing between them: two fibers' and, on top, the thread's. */
static char *adjoining;

SITE void point_into_neighbour(void) {
    generate_with_junk()(CERTAIN, leaf, (uintptr_t)adjoining + 96 * KIB);
}

static void *use_adjoining_fibers(void *unused) {
    run_fiber(fiber_entry, adjoining, 64 * KIB);
    mprotect(adjoining + 64 * KIB, 64 * KIB, PROT_NONE);
    run_fiber(point_into_neighbour, adjoining, 64 * KIB);
    return unused;
}

SCENARIO(fibers_adjoin_the_thread) {
    adjoining = map_between_guards(256 * KIB);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, adjoining + 128 * KIB, 128 * KIB);
    CHECK(pthread_create(&thread, &attributes, use_adjoining_fibers, NULL) == 0);
    join_thread(thread);
}

SITE void under_wide_frames(int count, caller *through) {
    volatile uint8_t room[8 * KIB];
    room[0] = 1;
    if (count > 0) {
        under_wide_frames(count - 1, through);
    } else {
        free(through ? through(64, leaf, 0) : leaf(64));
    }
    CHECK(room[0]);
}

static void *fail_once_and_go_on(void *unused) {
    under_wide_frames((int)number_argument(0), generate_with_junk());
    for (long i = 0; i < number_argument(2); i++) {
        under_wide_frames((int)number_argument(1), NULL);
    }
    return unused;
}

/* Takes the depth of the walk that fails, the depth and number of those that follow, and whether a
 * second thread makes them. */
SCENARIO(after_a_failed_walk) {
    number_argument(3) ? join_thread(start_thread(fail_once_and_go_on, NULL))
                       : fail_once_and_go_on(NULL);
}

static void allocate_in_handler(int signal) {
    free(leaf((size_t)signal));
}

static void *take_signals_below_a_guard(void *lower) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = lower, .ss_size = 64 * KIB}, NULL) == 0);
    for (long i = 0; i < number_argument(0); i++) {
        raise(SIGUSR1);
    }
    return NULL;
}

/* From the bottom: a signal stack, 4 MiB of other memory, a guard, and the thread's stack. */
SCENARIO(on_a_signal_stack_far_below) {
    char *memory = map_between_guards(5 * MIB);
    CHECK(mprotect(memory + 4 * MIB, PAGE, PROT_NONE) == 0);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = allocate_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory + 4 * MIB + PAGE, MIB - PAGE);
    CHECK(pthread_create(&thread, &attributes, take_signals_below_a_guard, memory) == 0);
    join_thread(thread);
}

SITE void small_entry(void) {
    free(leaf(CERTAIN));
    leaf(CERTAIN);
    dump_to(arguments[0]);
}

/* Takes a path to dump to, and writes how much stack it all took to the file `depth`. */
SCENARIO(on_small_fiber) {
    char *stack = memset(map_between_guards(8 * KIB), 0x5a, 8 * KIB);
    run_fiber(small_entry, stack, 8 * KIB);
    FILE *report = fopen("depth", "w");
    fprintf(report, "%zu", 8 * KIB - strspn(stack, "\x5a"));
    fclose(report);
}

static void *on_small_stack(void *unused) {
    leaf(CERTAIN);
    if (heapprof_active()) {
        raise(SIGUSR2);
    }
    return unused;
}

#ifdef __x86_64__
static const size_t smallest = 16 * KIB;
#else
static const size_t smallest = 128 * KIB;
#endif

SCENARIO(on_smallest_thread) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, smallest) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, smallest - 1) != 0);
    CHECK(pthread_create(&thread, &attributes, on_small_stack, NULL) == 0);
    join_thread(thread);
}

SITE void handler(int signal, siginfo_t *details, void *context) {
    (void)signal, (void)details, (void)context;
    leaf(CERTAIN);
#ifdef __aarch64__
    ((ucontext_t *)context)->uc_mcontext.pc += 4;
#endif
}

/* IP is at the very start or end of it, and so wrong by one function if taken for a return address.
 * On Arm its caller is only in the link register. */
void trapping(void);
ASSEMBLY_FUNCTION(trapping, TRAP "\nret")

/* Takes whether the handler has a stack of its own. */
SCENARIO(in_signal_handler) {
    stack_t stack = {.ss_sp = map_between_guards(64 * KIB), .ss_size = 64 * KIB};
    CHECK(sigaltstack(&stack, NULL) == 0);
    int flags = number_argument(0) ? SA_ONSTACK : 0;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
              NULL);
    trapping();
}

static sigjmp_buf out_of_vdso;

SITE void leave_vdso(int signal) {
    leaf(CERTAIN);
    siglongjmp(out_of_vdso, signal);
}

/* The vDSO reads this clock on any machine, and faults as it stores the time. */
SCENARIO(in_vdso) {
    signal(SIGSEGV, leave_vdso);
    if (!sigsetjmp(out_of_vdso, 1)) {
        clock_gettime(CLOCK_MONOTONIC_COARSE, (void *)(map_between_guards(PAGE) + PAGE));
    }
}

SITE void descend(long depth) {
    if (depth > 1) {
        descend(depth - 1);
    } else {
        leaf(CERTAIN);
    }
}

SCENARIO(deep) {
    descend(number_argument(0));
}

SITE void use(volatile char *room) {
    *room = 1;
}

SITE void with_alloca(size_t size) {
    use(__builtin_alloca(size));
    leaf(CERTAIN);
}

/* With both, gcc keeps the CFA in the frame and the unwind data is an expression. */
SITE void realigned(size_t size) {
    _Alignas(128) char aligned[128];
    use(aligned);
    use(__builtin_alloca(size));
    with_alloca(size);
}

SCENARIO(unusual_frames) {
    realigned(100000);
}
