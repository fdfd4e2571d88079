/* Processes that make it hard to write a profile, or easy to overwrite one. */
#include "scenario.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

MALLOC_SITE(held)
MALLOC_SITE(after_children)

SCENARIO(vfork_and_spawn) {
    held(CERTAIN);
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        _exit(0);
    }
    expect_success(child);
    CHECK(system("true") == 0);
    after_children(CERTAIN);
}

SCENARIO(fork_tree) {
    for (int level = 0; level < 3; level++) {
        held(CERTAIN);
        dump_to(NULL);
        pid_t child = fork();
        if (child != 0) {
            expect_success(child);
        }
    }
    held(CERTAIN);
}

/* Starts again once for each argument. */
SCENARIO(execute_again) {
    held(CERTAIN);
    dump_to(NULL);
    if (arguments[0]) {
        execl("/proc/self/exe", "again", "execute_again", arguments[1], NULL);
    }
}

SCENARIO(change_directory) {
    held(CERTAIN);
    CHECK(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
}

SCENARIO(change_user) {
    held(CERTAIN);
    CHECK(setgid(65534) == 0 && setuid(65534) == 0);
}

SCENARIO(change_root) {
    held(CERTAIN);
    CHECK(mkdir("jail", 0700) == 0 && chroot("jail") == 0);
}

/* Takes a command that makes dumps fail and one that mends that. */
SCENARIO(dump_through_trouble) {
    held(CERTAIN);
    CHECK(system(arguments[0]) == 0);
    CHECK(heapprof_dump(NULL) < 0);
    CHECK(system(arguments[1]) == 0);
    dump_to(NULL);
}

/* Takes a resource and a limit for it. */
SCENARIO(dump_under_limit) {
    held(CERTAIN);
    int resource = (int)number_argument(0);
    struct rlimit before;
    getrlimit(resource, &before);
    CHECK(setrlimit(resource, &(struct rlimit){(rlim_t)number_argument(1), before.rlim_max}) == 0);
    CHECK(heapprof_dump(NULL) < 0);
    CHECK(setrlimit(resource, &before) == 0);
    dump_to(NULL);
}
