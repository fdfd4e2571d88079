#include "sample/busy.h"

THREAD_LOCAL volatile uint32_t busy_depth;
