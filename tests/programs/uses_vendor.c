/* Leaks 3000 and 5000 bytes through the library in vendor.c, whose own thread leaks 7000. */
#include "site.h"

void *vendor_make(size_t size);
void vendor_work_in_thread(void);

SITE void first_user(void) {
    vendor_make(3000);
}

SITE void second_user(void) {
    vendor_make(5000);
}

int main(void) {
    first_user();
    second_user();
    vendor_work_in_thread();
}
