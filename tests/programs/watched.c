/* A service for the live view. It runs until its input ends. */
#include "scenario.h"

#include <poll.h>

MALLOC_SITE(leak)
MALLOC_SITE(table)
MALLOC_SITE(churn)

enum { TABLE_BLOCKS = 200, CHURN_A_TURN = 100 };

SITE static void serve_request(void) {
    leak(20000);
    for (int i = 0; i < CHURN_A_TURN; i++) {
        free(churn(64));
    }
}

/* With an argument, it pays no heed to its input and runs until a signal ends it. */
SCENARIO(serve) {
    for (int i = 0; i < TABLE_BLOCKS; i++) {
        table(1 << 20);
    }
    say("ready");
    fputs("a line on stderr\n", stderr);
    while (poll(&(struct pollfd){arguments[0] ? -1 : STDIN_FILENO, POLLIN}, 1, 5) <= 0) {
        serve_request();
    }
}
