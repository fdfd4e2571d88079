// Two methods with the same code, and a constructor, which has two names.
#include <cstdlib>

#define OWN_FRAME __attribute__((noinline))

static void *volatile kept;

struct Shop {
    OWN_FRAME Shop();
    OWN_FRAME static void buy(size_t size);
    OWN_FRAME static void sell(size_t size);
};

Shop::Shop() {
    kept = malloc(100);
}

void Shop::buy(size_t size) {
    kept = malloc(size);
}

void Shop::sell(size_t size) {
    kept = malloc(size);
}

int main() {
    const Shop shop;
    Shop::buy(1000);
    Shop::sell(2000);
}
