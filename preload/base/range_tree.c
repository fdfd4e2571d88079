#include "base/range_tree.h"

#include "base/assertion.h"
#include "base/hash.h"

#include <stddef.h>

struct range_node *range_tree_first(const struct range_tree *tree, uint64_t start, uint64_t end) {
    struct range_node *first = NULL;
    for (struct range_node *node = tree->root; node;) {
        if (node->end > start) {
            first = node;
            node = node->lower;
        } else {
            node = node->higher;
        }
    }
    return first && first->start < end && start < end ? first : NULL;
}

static struct range_node **link_towards(struct range_node *parent, uint64_t start) {
    return start < parent->start ? &parent->lower : &parent->higher;
}

void range_tree_add(struct range_tree *tree, struct range_node *node) {
    ASSERT(node->start < node->end && !range_tree_first(tree, node->start, node->end));
    node->priority = hash_next_random(&tree->random);
    struct range_node **link = &tree->root;
    while (*link && (*link)->priority > node->priority) {
        link = link_towards(*link, node->start);
    }
    /* What hung here is divided between the two sides of the new node. */
    struct range_node **lower = &node->lower;
    struct range_node **higher = &node->higher;
    for (struct range_node *rest = *link; rest;) {
        if (rest->start < node->start) {
            *lower = rest;
            lower = &rest->higher;
            rest = *lower;
        } else {
            *higher = rest;
            higher = &rest->lower;
            rest = *higher;
        }
    }
    *lower = *higher = NULL;
    *link = node;
}

void range_tree_remove(struct range_tree *tree, const struct range_node *node) {
    struct range_node **link = &tree->root;
    while (*link != node) {
        link = link_towards(*link, node->start);
    }
    struct range_node *lower = node->lower;
    struct range_node *higher = node->higher;
    while (lower && higher) {
        if (lower->priority > higher->priority) {
            *link = lower;
            link = &lower->higher;
            lower = *link;
        } else {
            *link = higher;
            link = &higher->lower;
            higher = *link;
        }
    }
    *link = lower ? lower : higher;
}
