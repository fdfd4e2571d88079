/* wandering SEED PLUGIN PLUGIN: goes up and down its stack at random, in every way that could make
 * a remembered stack mislead. For each allocation it prints what libgcc finds: the addresses of its
 * own callers, the name of a plugin's, and a dash for any other.
 *
 * With -DNAME, this is a plugin instead. */
#include "site.h"

#ifdef NAME
SITE void NAME(void (*go_on)()) {
    go_on();
}

SITE void plugin_call(void (*go_on)()) {
    NAME(go_on);
}
#else
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <dlfcn.h>
#include <execinfo.h>
#include <ucontext.h>

namespace {
constexpr int DEEPEST = 70;
constexpr int MOST_FRAMES = 1000;
char **arguments;
unsigned seed;
long steps_left = 40000;
int depth;
void *volatile escaped;

ucontext_t home, fiber;
bool is_in_fiber;
/* The innermost place that a jump or an exception may go to. */
struct landing {
    sigjmp_buf *jump;
    bool catches;
} nearest;

unsigned pick(unsigned count) {
    return static_cast<unsigned>(rand_r(&seed)) % count;
}
} // namespace

SITE void wander();

SITE void allocate() {
    free(malloc(24));
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES);
    Dl_info own;
    dladdr(frames[0], &own);
    for (int i = 1; i < count; i++) {
        Dl_info about{};
        char *address = static_cast<char *>(frames[i]) - 1;
        dladdr(address, &about);
        if (about.dli_fbase == own.dli_fbase) {
            printf("%p ", address);
        } else {
            bool is_plugin = about.dli_fname && (!__builtin_strcmp(about.dli_fname, arguments[2]) ||
                                                 !__builtin_strcmp(about.dli_fname, arguments[3]));
            printf("%s ", is_plugin ? about.dli_sname : "-");
        }
    }
    puts("");
}

/* These two have frames of one size. */
SITE void left() {
    wander();
}

SITE void right() {
    wander();
}

SITE void stretch() {
    escaped = __builtin_alloca(16 * pick(4));
    wander();
    escaped = nullptr;
}

SITE void realign() {
    alignas(64) char aligned[64];
    escaped = aligned;
    escaped = __builtin_alloca(16 * pick(2));
    wander();
    escaped = nullptr;
}

/* Nothing jumps or is thrown across this. */
SITE void fenced() {
    landing outer = nearest;
    nearest = {};
    wander();
    nearest = outer;
}

SITE void land_jumps() {
    sigjmp_buf jump;
    const volatile landing outer = nearest;
    const volatile int own_depth = depth;
    nearest = {&jump, false};
    if (sigsetjmp(jump, 0) == 0) {
        wander();
    }
    depth = own_depth;
    nearest = {outer.jump, outer.catches};
}

SITE void land_exceptions() {
    landing outer = nearest;
    int own_depth = depth;
    nearest = {nullptr, true};
    try {
        wander();
    } catch (int) {
        depth = own_depth;
    }
    nearest = outer;
}

SITE void on_signal(int) {
    fenced();
}

/* The two plugins take turns at one address. */
SITE void through_plugin() {
    void *plugin = dlopen(arguments[2 + pick(2)], RTLD_NOW);
    reinterpret_cast<void (*)(void (*)())>(dlsym(plugin, "plugin_call"))(fenced);
    dlclose(plugin);
}

SITE void switch_stacks() {
    landing own = nearest;
    int own_depth = depth;
    is_in_fiber = !is_in_fiber;
    is_in_fiber ? swapcontext(&home, &fiber) : swapcontext(&fiber, &home);
    nearest = own;
    depth = own_depth;
}

SITE void run_fiber() {
    for (nearest = {}, depth = 0;; switch_stacks()) {
        wander();
    }
}

SITE void wander() {
    /* The stack is shallow and deep by turns. */
    int limit = steps_left / 2000 % 2 ? DEEPEST : 6;
    for (depth++; steps_left-- > 0 && (depth == 1 || pick(depth < limit ? 8 : 2) != 0);) {
        unsigned choice = pick(depth < limit ? 200 : 80);
        if (choice < 74) {
            allocate();
        } else if (choice < 76 && nearest.jump) {
            siglongjmp(*nearest.jump, 1);
        } else if (choice < 78 && nearest.catches) {
            throw 1;
        } else if (choice < 80) {
            switch_stacks();
        } else if (choice < 81) {
            raise(SIGUSR1);
        } else {
            void (*const ways[])() = {left,    right,   left,       right,
                                      stretch, realign, land_jumps, land_exceptions};
            (choice < 86 ? through_plugin : ways[choice % 8])();
        }
    }
    depth--;
}

/* NOLINTNEXTLINE(bugprone-exception-escape): it throws only where `nearest` catches. */
int main(int, char **words) {
    static char fiber_stack[4 * MIB];
    arguments = words;
    seed = static_cast<unsigned>(strtol(words[1], nullptr, 10));
    struct sigaction action = {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGUSR1, &action, nullptr);
    getcontext(&fiber);
    fiber.uc_stack = {fiber_stack, 0, sizeof fiber_stack};
    makecontext(&fiber, run_fiber, 0);
    wander();
}
#endif
