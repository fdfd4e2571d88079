/* Preloaded beside heapprof: dumps when the program ends, and prints the seconds that took. */
#include "heapprof.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((destructor)) static void dump(void) {
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (heapprof_dump(NULL) != 0) {
        abort();
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n",
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
}
