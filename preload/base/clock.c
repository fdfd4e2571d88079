#include "base/clock.h"

int (*clock_source)(clockid_t clock, struct timespec *time) = clock_gettime;
bool clock_is_real;
