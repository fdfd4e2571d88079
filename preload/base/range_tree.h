/* Ranges that do not overlap, in order. This is a treap, and none of its functions recurses, since
 * the host's stack may be small. A tree has one user at a time, who provides its nodes.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BASE_RANGE_TREE_H
#define HEAPPROF_BASE_RANGE_TREE_H

#include <stdint.h>

struct range_node {
    uint64_t start, end;
    struct range_node *lower, *higher;
    uint64_t priority;
};

/* Zeros are an empty tree. */
struct range_tree {
    struct range_node *root;
    uint64_t random;
};

/* Returns the lowest range that overlaps the given one, or NULL. */
struct range_node *range_tree_first(const struct range_tree *tree, uint64_t start, uint64_t end);
void range_tree_add(struct range_tree *tree, struct range_node *node);
void range_tree_remove(struct range_tree *tree, const struct range_node *node);

#endif
