/* timed FILE [NAME=VALUE...] COMMAND...: runs the command with those variables, and writes to FILE
 * its start and end on the monotonic clock, its CPU seconds and its peak resident KiB.
 *
 * A process's peak includes that of the one it was forked from, so this must be small. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int count, char **words) {
    int first = 2;
    for (; first < count && strchr(words[first], '='); first++) {
        putenv(words[first]);
    }
    if (first >= count) {
        return 2;
    }
    double start = now();
    pid_t child = fork();
    if (child == 0) {
        execvp(words[first], words + first);
        perror(words[first]);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) < 0) {
        return 2;
    }
    double end = now();
    FILE *file = fopen(words[1], "w");
    if (!file) {
        return 2;
    }
    fprintf(file, "%.9f %.9f %f %ld\n", start, end,
            seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss);
    return fclose(file) != 0 || status != 0;
}
