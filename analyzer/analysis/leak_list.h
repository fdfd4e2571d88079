/* What a leak check has found in all the processes of a run. Equal leaks of several processes are
 * one entry, and so are the processes of one program that could not be checked for one cause. */
#ifndef HEAPPROF_ANALYSIS_LEAK_LIST_H
#define HEAPPROF_ANALYSIS_LEAK_LIST_H

#include "analysis/suppressor.h"

enum loss_manner {
    LOST_DIRECTLY,
    LOST_INDIRECTLY, /* other unreachable blocks hold them */
    LOST_UNSAMPLED,  /* so that nothing is known of them but their number and size */
};

struct block_count {
    int64_t bytes, objects;
};

struct process_group {
    const char *command; /* of the first */
    int64_t first_pid;
    size_t count;
};

struct listed_leak {
    enum loss_manner manner;
    struct block_count amount;
    const struct frame *frames; /* innermost first; unsampled blocks have one that is made up */
    uint32_t depth, blamed;
    struct process_group processes;
    size_t last_process;
    bool is_held_by_others; /* whenever the other leaks are suppressed, so is this */
};

struct unchecked {
    struct process_group processes;
    const char *cause;
};

/* A zeroed struct is empty. All its strings are printable. */
struct leak_list {
    struct suppressions suppressions;
    struct suppressor suppressor;
    VECTOR(struct listed_leak) leaks;
    VECTOR(struct unchecked) unchecked;
    VECTOR(const char *) warnings; /* of the profiles that have leaks */
    struct block_count lost, suppressed;
    /* These count processes. The caller counts the checked ones, since a process may need no scan,
     * or be unchecked although its scan has found leaks. */
    size_t checked_count, unchecked_count, added_count, leaking_count;
    size_t partly_sampled_forks; /* of those checked, whose unsampled blocks went unchecked */
    struct keyed leak_numbers, unchecked_numbers, warning_numbers, stacks;
    struct string_pool strings;
    struct pattern_memo memo;
};

/* Each `profile` below is a scan's, and says what is unreachable. A forked process answers only for
 * the blocks that have rows, since the others may be its parent's. */

/* Returns, for each row that is not one of births, whether it has unreachable blocks that are
 * suppressed. Returns NULL if none has. The caller frees the array. */
bool *leak_list_suppressed_rows(struct leak_list *list, const struct profile *profile);
/* `unsuppressed` is of the same instant, and takes the suppressed blocks for reachable. It is
 * `profile` itself if there are none. */
void leak_list_add_process(struct leak_list *list, const struct profile *profile,
                           const struct profile *unsuppressed, bool is_forked);
void leak_list_add_unchecked(struct leak_list *list, const char *command, int64_t pid,
                             const char *cause);

/* Puts direct leaks first, and then larger ones. Nothing can be added afterwards. */
void leak_list_sort(struct leak_list *list);
/* Returns a temporary pattern that suppresses the leak, and as little else as it can. */
const char *leak_list_pattern_for(const struct listed_leak *leak);
void leak_list_free(struct leak_list *list);

#endif
