/* Loses blocks and ends in many ways. Each argument is a step, and they are taken in order. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP __attribute__((noinline)) static

struct node {
    struct node *next;
    char rest[32];
};

static char **later_steps;
static void *volatile kept;
static sem_t has_begun;

static void take_steps(char **steps);

/* No copy of a lost block's address may stay behind on the stack. */
STEP void wipe_stack(void) {
    volatile char room[32768];
    for (size_t i = 0; i < sizeof room; i++) {
        room[i] = 0;
    }
}

STEP void lose_one(void) {
    kept = malloc(100); /* the lost line */
    kept = NULL;
}

STEP struct node *make_node(struct node *next) {
    struct node *node = calloc(1, sizeof *node);
    node->next = next;
    return node;
}

STEP struct node *make_head(void) {
    return calloc(1, 24);
}

STEP void lose_list(void) {
    struct node *head = make_head();
    for (int i = 0; i < 5; i++) {
        head->next = make_node(head->next);
    }
    kept = head;
    kept = NULL;
}

STEP void lose_node(void) {
    kept = make_node(NULL);
    kept = NULL;
}

STEP void lose_many(void) {
    for (int i = 0; i < 1000; i++) {
        kept = malloc(1000);
    }
    kept = NULL;
}

STEP void keep_one(void) {
    static void *volatile forever;
    forever = realloc(forever, 777);
}

STEP void hoard(void) {
    static struct node *volatile nodes;
    for (int i = 0; i < 100000; i++) {
        nodes = make_node(nodes);
    }
}

/* It writes over the size of a chunk. */
STEP void damage(void) {
    kept = malloc(2008);
    ((size_t *)kept)[-1] = (size_t)1 << 40;
}

static void *hold_on_stack(void *argument) {
    void *volatile block = malloc(555);
    sem_post(&has_begun);
    while (block) {
        pause();
    }
    return argument;
}

static void *leave_at_once(void *argument) {
    sem_post(&has_begun);
    return argument;
}

static void *go_on(void *argument) {
    take_steps(later_steps);
    return argument;
}

static void start_threads(void *(*work)(void *)) {
    enum { COUNT = 8 };
    sem_init(&has_begun, 0, 0);
    for (int i = 0; i < COUNT; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_detach(thread);
    }
    for (int i = 0; i < COUNT; i++) {
        sem_wait(&has_begun);
    }
}

STEP void start_holders(void) {
    start_threads(hold_on_stack);
}

STEP void start_leavers(void) {
    start_threads(leave_at_once);
}

/* The later steps are taken by another thread, while the first one waits or has left. */
STEP void move_to_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, go_on, NULL);
    pthread_join(thread, NULL);
    exit(0);
}

static void *leave_by_call(void *argument) {
    pthread_exit(argument);
}

/* The first pthread_exit loads a library. A process that ended during that might be halfway through
 * a malloc, and could then rightly not be checked. */
STEP void leave_to_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, leave_by_call, NULL);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, go_on, NULL);
    pthread_exit(NULL);
}

/* Only the child takes the later steps. */
STEP void move_to_child(void) {
    if (fork() != 0) {
        wait(NULL);
        exit(0);
    }
}

STEP void spawn_nothing(void) {
    pid_t child;
    char *words[] = {(char *)"./missing", NULL};
    if (posix_spawn(&child, words[0], NULL, NULL, words, environ) != ENOENT) {
        abort();
    }
}

STEP void run_again(void) {
    execv("/proc/thread-self/exe", later_steps - 1);
    abort();
}

STEP void hide(void) {
    prctl(PR_SET_DUMPABLE, 0);
}

STEP void end_at_once(void) {
    _exit(0);
}

STEP void end_thread_only(void) {
    syscall(SYS_exit, 0);
}

STEP void fail(void) {
    exit(7);
}

STEP void be_terminated(void) {
    kill(getpid(), SIGTERM);
}

STEP void be_killed(void) {
    kill(getpid(), SIGKILL);
}

static void take_steps(char **steps) {
    static const struct {
        const char *name;
        void (*take)(void);
    } known[] = {{"one", lose_one},
                 {"list", lose_list},
                 {"node", lose_node},
                 {"many", lose_many},
                 {"keep", keep_one},
                 {"holders", start_holders},
                 {"leavers", start_leavers},
                 {"thread", move_to_thread},
                 {"leave", leave_to_thread},
                 {"fork", move_to_child},
                 {"spawn", spawn_nothing},
                 {"exec", run_again},
                 {"hide", hide},
                 {"hoard", hoard},
                 {"damage", damage},
                 {"_exit", end_at_once},
                 {"raw-exit", end_thread_only},
                 {"fail", fail},
                 {"term", be_terminated},
                 {"kill", be_killed}};
    for (; *steps; steps++) {
        size_t i = 0;
        while (strcmp(known[i].name, *steps) != 0) {
            if (++i == sizeof known / sizeof *known) {
                abort();
            }
        }
        later_steps = steps + 1;
        known[i].take();
        wipe_stack();
    }
}

int main(int count, char **words) {
    take_steps(words + (count > 0));
    return 0;
}
