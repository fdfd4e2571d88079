/* The roots that a scan names in a profile: each is a kind, a space and a name. The results are
 * temporary strings. */
#ifndef HEAPPROF_MODEL_ROOT_H
#define HEAPPROF_MODEL_ROOT_H

/* Returns the words that follow "reachable through", such as "the global `orders`". */
const char *root_describe(const char *root);
/* Returns the name of a variable, or else the same words. */
const char *root_name(const char *root);

#endif
