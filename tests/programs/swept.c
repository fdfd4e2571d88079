/* Takes the profiler through everything that it maps, opens, writes or renames, and then dumps
 * twice more. Takes a plugin. */
#define QUICK_TO_LEARN
#include "many_sites.h"
#include "scenario.h"

#include "plugins.h"

MALLOC_SITE(held)

SCENARIO(everything) {
    held(CERTAIN);
    load_plugin(arguments[0], 0).allocate(CERTAIN);
    for (unsigned i = 0; i < 1200; i++) {
        allocate_at(i, CERTAIN);
    }
    int first = heapprof_dump(NULL);
    int second = heapprof_dump("new/second.pb.gz");
    int third = heapprof_dump("new/third.pb.gz");
    printf("%d %d %d\n", first, second, third);
}
