/* Processes that the kernel keeps others from reading. */
#include "scenario.h"

#include <sys/prctl.h>

MALLOC_SITE(held)

SCENARIO(ordinary) {
    held(CERTAIN);
    pause_for_test();
}

SCENARIO(not_dumpable) {
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    ordinary();
}

SCENARIO(with_a_guarded_worker) {
    held(CERTAIN);
    pid_t worker = fork();
    if (worker == 0) {
        not_dumpable();
    } else {
        expect_success(worker);
    }
}
