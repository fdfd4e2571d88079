/* Leaks of mappings and threads beside their harmless lookalikes, on a fake clock. Link with
 * -rdynamic. With an argument it leaks, and with a second it unmaps its segments as it ends. */
#include "fake_clock.h"
#include "site.h"

#include <cstring>
#include <semaphore.h>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

static void *volatile sink;
static void *segments[120];
static size_t segment_count;

SITE void *xmmap(size_t size) {
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memset(memory, 1, size);
}

SITE void map_segment() {
    segments[segment_count++] = xmmap(MIB);
}

SITE void map_scratch() {
    static void *previous;
    if (previous) {
        munmap(previous, MIB);
    }
    previous = xmmap(MIB);
}

SITE void reserve_range() {
    sink = mmap(nullptr, 64 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* A thread is recorded as it begins, so the clock must not move on before that. */
static sem_t begun;

static void begin(bool stays) {
    sem_post(&begun);
    if (stays) {
        TEMP_FAILURE_RETRY(pause());
    }
}

SITE void start_pool() {
    std::thread(begin, true).detach();
    sem_wait(&begun);
}

SITE void start_worker() {
    sink = new std::thread(begin, false);
    sem_wait(&begun);
}

SITE void run_task() {
    std::thread(getpid).join();
}

int main(int count, char **) {
    sem_init(&begun, 0, 0);
    for (int i = 0; i < 32; i++, elapsed += 10 * MILLISECOND) {
        start_pool();
    }
    for (int i = 0; i < 120; i++) {
        elapsed += SECOND;
        map_scratch();
        reserve_range();
        run_task();
        if (count > 1) {
            map_segment();
            start_worker();
        }
    }
    char byte;
    bool has_waited = write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) >= 0;
    while (count > 2 && segment_count > 0) {
        munmap(segments[--segment_count], MIB);
    }
    return !has_waited;
}
