/* What a program sees of SIGUSR2, and what becomes of that signal once it has changed it. */
#include "scenario.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

typedef sighandler_t setter(int signal, sighandler_t handler);

static volatile sig_atomic_t calls;

static void count(int signal) {
    calls += signal > 0;
}

static sighandler_t by_sigaction(int signal, sighandler_t handler) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_NODEFER};
    sigaddset(&action.sa_mask, SIGHUP);
    CHECK(sigaction(signal, &action, &action) == 0);
    return action.sa_handler;
}

/* Takes a function's name, and perhaps the library whose handle it is looked up in. */
static setter *chosen_setter(void) {
    void *scope = arguments[1] ? dlopen(arguments[1], RTLD_NOW) : RTLD_DEFAULT;
    return strcmp(arguments[0], "sigaction") == 0 ? by_sigaction
                                                  : (setter *)dlsym(scope, arguments[0]);
}

static const char *name_of(sighandler_t handler) {
    return handler == SIG_DFL    ? "default"
           : handler == SIG_IGN  ? "ignored"
           : handler == SIG_HOLD ? "held"
           : handler == count    ? "own"
                                 : "foreign";
}

static void show(sighandler_t returned) {
    struct sigaction action;
    CHECK(sigaction(SIGUSR2, NULL, &action) == 0);
    unsigned long mask;
    memcpy(&mask, &action.sa_mask, sizeof mask);
    printf("was %s, is %s, flags %x, mask %lx, restorer %d\n", name_of(returned),
           name_of(action.sa_handler), action.sa_flags, mask, action.sa_restorer != NULL);
}

static void ask_for_dump(void) {
    if (heapprof_active()) {
        raise(SIGUSR2);
    }
}

SCENARIO(set_and_restore) {
    setter *set = chosen_setter();
    show(SIG_DFL);
    sighandler_t first = set(SIGUSR2, count);
    show(first);
    raise(SIGUSR2);
    CHECK(calls == 1);
    show(set(SIGUSR2, first));
    ask_for_dump();
    show(set(SIGUSR2, SIG_IGN));
    raise(SIGUSR2);
    show(set(SIGUSR2, SIG_DFL));
    show(set(SIGUSR2, SIG_DFL));
    ask_for_dump();
    CHECK(calls == 1);
}

static void clean_up_and_die(int number) {
    say("cleaned up");
    signal(number, SIG_DFL);
    number_argument(0) ? kill(getpid(), number) : raise(number);
}

SCENARIO(die_after_cleaning_up) {
    signal(SIGUSR2, clean_up_and_die);
    raise(SIGUSR2);
    say("survived");
}

/* Servers and spawners often reset every signal while all are blocked. */
SCENARIO(reset_all_and_wait) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    for (int number = 1; number < NSIG; number++) {
        signal(number, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    pause_for_test();
}

SCENARIO(reset_in_vfork_child) {
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        signal(SIGUSR2, SIG_DFL); /* NOLINT(clang-analyzer-unix.Vfork): as spawners do */
        _exit(0);
    }
    expect_success(child);
    show(SIG_DFL);
    ask_for_dump();
}

SCENARIO(make_bad_calls) {
    const int numbers[] = {0, -1, SIGKILL, NSIG};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        CHECK(signal(numbers[i], SIG_DFL) == SIG_ERR && errno == EINVAL);
    }
    CHECK(signal(SIGUSR2, SIG_ERR) == SIG_ERR && errno == EINVAL);
    errno = EDOM;
    CHECK(sigaction(SIGUSR2, NULL, NULL) == 0 && signal(SIGUSR2, SIG_DFL) == SIG_DFL);
    CHECK(errno == EDOM);
    show(sigset(SIGUSR2, SIG_HOLD));
    show(sigset(SIGUSR2, SIG_DFL));
}
