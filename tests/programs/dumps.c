/* Processes that are dumped, in every way that there is. */
#include "scenario.h"

#include <signal.h>
#include <stdatomic.h>

MALLOC_SITE(held)

/* Allocates a block for each line of its input. */
SCENARIO(idle) {
    do {
        held(CERTAIN);
    } while (pause_for_test());
}

static atomic_bool stopping;

MALLOC_SITE(churned)

static void *churn(void *unused) {
    while (!stopping) {
        free(churned(5000));
    }
    return unused;
}

/* Only the threads that allocate take signals. */
SCENARIO(busy) {
    held(CERTAIN);
    pthread_t threads[] = {start_thread(churn, NULL), start_thread(churn, NULL)};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (pause_for_test()) {
        held(CERTAIN);
    }
    stopping = 1;
    join_thread(threads[0]);
    join_thread(threads[1]);
}

SCENARIO(end_by) {
    held(CERTAIN);
    const char *way = arguments[0];
    if (strcmp(way, "exit") == 0) {
        exit(7);
    } else if (strcmp(way, "_exit") == 0) {
        _exit(7);
    } else if (strcmp(way, "_Exit") == 0) {
        _Exit(7);
    } else if (strcmp(way, "quick_exit") == 0) {
        quick_exit(7);
    } else if (strcmp(way, "abort") == 0) {
        abort();
    } else {
        raise((int)number_argument(0));
    }
}

/* Takes how many mebibytes to hold. */
SCENARIO(hold) {
    for (long i = 0; i < number_argument(0); i++) {
        held(MIB);
    }
}

/* Rises to 10 MiB three times, and then to 25. */
SCENARIO(sawtooth) {
    for (int round = 0; round < 4; round++) {
        void *blocks[25];
        int count = round < 3 ? 10 : 25;
        for (int i = 0; i < count; i++) {
            blocks[i] = held(MIB);
        }
        for (int i = 0; i < count; i++) {
            free(blocks[i]);
        }
    }
}

/* Takes the number of dumps. */
SCENARIO(dump_often) {
    for (long i = 0; i < number_argument(0); i++) {
        held(CERTAIN);
        dump_to(NULL);
    }
}

MALLOC_SITE(in_child)

/* Takes the mebibytes that the child holds. The child outlives the parent's last dump. */
SCENARIO(fork_and_leave) {
    int gone[2];
    CHECK(pipe(gone) == 0);
    void *inherited = held(100 * MIB);
    if (fork() == 0) {
        char byte;
        close(gone[1]);
        CHECK(read(gone[0], &byte, 1) == 0);
        free(inherited);
        for (long i = 0; i < number_argument(0); i++) {
            in_child(MIB);
        }
    }
}
