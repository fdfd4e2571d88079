/* A library that takes time. Builds that differ only in NAME have the same layout. */
#include "site.h"

#ifndef NAME
#define NAME in_plugin
#endif

static SITE void NAME(void) {
    for (volatile int i = 0; i < 100000; i++) {
    }
}

void plugin_spin(void) {
    NAME();
}
