/* A small service with a leak and needless churn. docs/walkthrough.md finds and mends both. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Without this, the compiler would inline all of so small a program into main. */
#define SEPARATE __attribute__((noinline))
#define USERS (8 << 20)

struct session {
    int user;
    char reply[4000];
};

static bool *is_banned;

static SEPARATE void load_users(void) {
    is_banned = calloc(USERS, sizeof *is_banned);
    for (int user = 0; is_banned && user < USERS; user += 10) {
        is_banned[user] = true;
    }
}

static SEPARATE struct session *open_session(int user) {
    struct session *session = calloc(1, sizeof *session);
    if (!session) {
        abort();
    }
    session->user = user;
    return session;
}

static SEPARATE void format_reply(struct session *session) {
    char *end = session->reply;
    for (int item = 0; item < 20; item++) {
        char *line = malloc(64);
        if (!line) {
            abort();
        }
        snprintf(line, 64, "item %d of user %d\n", item, session->user);
        end += sprintf(end, "%s", line);
        free(line);
    }
}

static SEPARATE void handle_request(int user) {
    struct session *session = open_session(user);
    if (is_banned[user]) {
        return;
    }
    format_reply(session);
    free(session);
}

int main(void) {
    load_users();
    for (int user = 0; is_banned && user < 200000; user++) {
        handle_request(user);
        if (user % 200 == 0) {
            usleep(1000);
        }
    }
    puts("ready");
    fflush(stdout);
    /* The service stays until its input ends. */
    while (getchar() != EOF) {
    }
    free(is_banned);
    return 0;
}
