/* Runs a file of shapes on a fake clock: driver SEED exit|kill. The seed picks the length of the
 * run, from 3 seconds to 30 days. A run that exits first writes live.pb.gz. */
#include "../programs/fake_clock.h"
#include "heapprof.h"
#include "shapes.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static size_t growth;

double shapes_random(void) {
    return drand48();
}

size_t shapes_growth(void) {
    return growth;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        return 2;
    }
    srand48(strtol(argv[1], NULL, 10) * 2654435761);
    growth = (size_t)(40 * pow(4, shapes_random())) * (512 << 10);
    double tick_length = 3 * pow(864000, shapes_random()) * SECOND / SHAPES_TICKS;
    for (int tick = 0; tick < SHAPES_TICKS; tick++) {
        elapsed += (long)(tick_length * (0.5 + shapes_random()));
        shapes_tick(tick);
    }
    if (strcmp(argv[2], "kill") == 0) {
        raise(SIGKILL);
    }
    heapprof_dump("live.pb.gz");
    elapsed += (long)(tick_length * 20 * shapes_random());
    shapes_shut_down();
    elapsed += (long)(tick_length * 20 * shapes_random());
}
