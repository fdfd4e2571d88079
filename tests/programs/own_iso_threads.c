/* A library with ISO C's names for threads and other values for their results, as portability
 * layers from before glibc 2.28 have. Without LIBRARY, a program that uses it. */
#include <pthread.h>
#include <stdlib.h>

enum { OWN_ERROR, OWN_SUCCESS };

int thrd_create(pthread_t *thread, int (*routine)(void *), void *argument);
int thrd_join(pthread_t thread, int *result);

#ifdef LIBRARY
struct task {
    int (*routine)(void *);
    void *argument;
};

static void *run_task(void *block) {
    struct task task = *(struct task *)block;
    free(block);
    return (void *)(long)task.routine(task.argument);
}

int thrd_create(pthread_t *thread, int (*routine)(void *), void *argument) {
    struct task *task = malloc(sizeof *task);
    *task = (struct task){routine, argument};
    return pthread_create(thread, NULL, run_task, task) == 0 ? OWN_SUCCESS : OWN_ERROR;
}

int thrd_join(pthread_t thread, int *result) {
    void *value;
    if (pthread_join(thread, &value) != 0) {
        return OWN_ERROR;
    }
    *result = (int)(long)value;
    return OWN_SUCCESS;
}
#else
static int read_number(void *number) {
    return *(int *)number;
}

/* The last thread is never joined. */
int main(void) {
    static int number;
    pthread_t thread;
    for (int result; number < 100; number++) {
        if (thrd_create(&thread, read_number, &number) != OWN_SUCCESS ||
            (number < 99 && (thrd_join(thread, &result) != OWN_SUCCESS || result != number))) {
            return 1;
        }
    }
    pthread_exit(NULL);
}
#endif
