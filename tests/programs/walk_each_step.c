/* Runs a command one instruction at a time between its two stops, and walks its heap after each.
 * The command first writes the address of its count of blocks. For each step this prints that
 * count, the walk's, whether the walk is whole, and whether it is worth retrying. */
#include "scan/glibc.h"
#include "support/temp.h"
#include "target/still_taking.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t blocks;

static void see_segment(struct heap_visitor *visitor, uint64_t start, uint64_t end) {
    (void)visitor, (void)start, (void)end;
}

static void see_block(struct heap_visitor *visitor, uint64_t address, uint64_t size) {
    (void)visitor, (void)address, (void)size;
    blocks++;
}

static int resume(pid_t child, int how) {
    int status;
    if (ptrace(how, child, 0, 0) != 0 || waitpid(child, &status, 0) != child ||
        !WIFSTOPPED(status)) {
        abort();
    }
    return WSTOPSIG(status);
}

static void walk(pid_t child, uint64_t tally) {
    struct still still = {0};
    thread_vector threads = {0};
    VECTOR_EXTEND(threads, 1);
    if (!registers_read(child, threads.items) ||
        !still_take_held(&still, child, threads, &(struct still_limits){0})) {
        abort();
    }
    blocks = 0;
    struct heap_walk walk = glibc_walk(&still, &(struct heap_visitor){see_segment, see_block});
    printf("%" PRIu64 " %" PRIu64 " %d %d\n", still_word_at(&still, tally), blocks,
           walk.coverage == HEAP_WHOLE, walk.is_worth_retrying);
    still_free(&still);
    temp_release();
}

int main(int count, char **words) {
    int channel[2];
    if (count < 2 || pipe(channel) != 0) {
        abort();
    }
    pid_t child = fork();
    if (child == 0) {
        dup2(channel[1], STDOUT_FILENO);
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(words[1], words + 1);
        abort();
    }
    uint64_t tally;
    if (waitpid(child, NULL, 0) != child || resume(child, PTRACE_CONT) != SIGSTOP ||
        read(channel[0], &tally, sizeof tally) != sizeof tally) {
        abort();
    }
    do {
        walk(child, tally);
    } while (resume(child, PTRACE_SINGLESTEP) == SIGTRAP);
    kill(child, SIGKILL);
    return 0;
}
