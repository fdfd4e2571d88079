#include "model/merge_comments.h"

#include "base/text.h"
#include "profile/aliases.h"

#include <string.h>

#define LONGEST_LOSS_COMMENT 256
/* A warning can hold a count or a name, so each of many processes could have its own. */
#define MOST_WARNINGS 16

static void add_if_new(struct profile *sum, const char *comment) {
    if (!string_pool_find(&sum->strings, comment)) {
        VECTOR_PUSH(sum->comments, profile_own_string(sum, comment));
    }
}

/* Returns room for a comment that will be rewritten. The pool would keep every version of it. */
static char *add_changing(struct profile *sum) {
    char *comment = memory_from_arena(&sum->strings.strings.arena, LONGEST_LOSS_COMMENT);
    VECTOR_PUSH(sum->comments, comment);
    return comment;
}

static void add_loss(struct merged_loss *loss, const struct loss_kind *kind, struct profile *sum,
                     const struct profile *profile) {
    char key[32];
    text_format(key, sizeof key, FACT_LOSS_PREFIX "%s", kind->name);
    int64_t count = profile_number_fact(profile, key);
    if (count < 0) {
        return;
    }
    loss->count += (uint64_t)count;
    loss->fact = loss->fact ? loss->fact : add_changing(sum);
    text_format(loss->fact, LONGEST_LOSS_COMMENT, "#%s=%lu", key, loss->count);
    if (loss->count > 0) {
        loss->warning = loss->warning ? loss->warning : add_changing(sum);
        text_format(loss->warning, LONGEST_LOSS_COMMENT, WARNING_PREFIX "%lu %s", loss->count,
                    kind->meaning);
    }
}

static bool is_about_a_loss(const char *comment) {
    bool found = text_after_prefix(comment, "#" FACT_LOSS_PREFIX);
    for (size_t kind = 0; kind < LEDGER_LOSS_KINDS && comment[0] != '#'; kind++) {
        found = found || strstr(comment, LOSS_KINDS[kind].meaning);
    }
    return found;
}

/* `text` is a function's name, an equals sign and a count. */
static bool has_function(const struct profile *sum, const char *text) {
    const char *equals = strrchr(text, '=');
    return equals && keyed_find_copy(&sum->strings.strings, text, (size_t)(equals - text));
}

static void add_warning(struct merge_comments *merged, struct profile *sum, const char *warning) {
    if (!string_pool_find(&sum->strings, warning)) {
        add_if_new(sum, merged->warning_count++ < MOST_WARNINGS ? warning
                                                                : WARNING_PREFIX
                            "further warnings are left out");
    }
}

void merge_comments_add(struct merge_comments *merged, struct profile *sum,
                        const struct profile *profile) {
    FOR_EACH (comment, profile->comments) {
        const char *folded = text_after_prefix(*comment, ALIASES_FOLDED_COMMENT);
        /* A sum has no history. */
        if (!**comment || is_about_a_loss(*comment) ||
            text_after_prefix(*comment, "#" FACT_RESIDENT_HISTORY "=")) {
            continue;
        }
        if (**comment != '#') {
            add_warning(merged, sum, *comment);
        } else if (folded ? has_function(sum, folded) : !merged->has_facts) {
            add_if_new(sum, *comment);
        }
    }
    merged->has_facts = true;
    for (size_t kind = 0; kind < LEDGER_LOSS_KINDS; kind++) {
        add_loss(&merged->losses[kind], &LOSS_KINDS[kind], sum, profile);
    }
}
