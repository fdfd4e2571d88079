/* Three functions with the same code, and one function with three names. */
#include <stdlib.h>

#define KEPT __attribute__((noinline, used))

#ifndef LINKAGE
#define LINKAGE
#endif

#define TWIN(name)                                                                                 \
    LINKAGE KEPT void *name(size_t size) {                                                         \
        return malloc(size + 1);                                                                   \
    }
TWIN(make_apple)
TWIN(make_cherry)
TWIN(make_damson)

KEPT void *only_one(size_t size) {
    return malloc(size + 2);
}
void *alias_of_it(size_t size) __attribute__((alias("only_one")));
int main(void) {
    void *volatile p;
    p = make_apple(1000);
    p = make_cherry(2000);
    p = make_damson(4000);
    p = alias_of_it(9000);
    return 0;
}
