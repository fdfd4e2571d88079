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

SITE void use_forms(size_t) {
    operator delete[](operator new[](CERTAIN), CERTAIN);
    operator delete(operator new(CERTAIN), CERTAIN);
    operator delete(operator new(CERTAIN, std::nothrow), std::nothrow);
    printf("%d %d\n", balance, calls);
}

SCENARIO(use_other_forms) {
    use_forms(0);
}
