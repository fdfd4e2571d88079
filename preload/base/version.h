/* The release, as profiles report it. */
#ifndef HEAPPROF_BASE_VERSION_H
#define HEAPPROF_BASE_VERSION_H

#define HEAPPROF_VERSION "0.1.0"

#endif
