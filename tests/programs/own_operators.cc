// A program that replaces only the plain new and delete. The other forms must still lead to them.
#include "scenario.h"

#include <new>

static int balance, calls;

void *operator new(size_t size) {
    balance++, calls++;
    return (char *)malloc(size + 16) + 16;
}

void operator delete(void *block) noexcept {
    balance--;
    free((char *)block - 16);
}

SITE void use_forms(size_t size) {
    for (long round = rounds_asked_for(); round > 0; round--) {
        operator delete[](operator new[](size), size);
        operator delete(operator new(size), size);
        operator delete(operator new(size, std::nothrow), std::nothrow);
    }
    printf("%d %d\n", balance, calls);
}

SCENARIO(use_other_forms) {
    use_forms((size_t)number_argument(0));
}
