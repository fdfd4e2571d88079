#include "base/assertion.h"

#include "base/system.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef HEAPPROF_ASSERTIONS
void assertion_fail(const char *message) {
    system_write(STDERR_FILENO, message, strlen(message));
    abort();
}
#endif
