#include "analysis/remarks.h"

#include <string.h>

#define MOST_REMARKS 20

void remarks_add(struct remarks *remarks, const struct profile *profile) {
    /* A profile may repeat one long comment any number of times. */
    struct keyed seen = {0};
    FOR_EACH (comment, profile->comments) {
        uint32_t count = seen.count;
        if (**comment == '#' || !**comment || strcmp(*comment, HINT_AT_LINES) == 0 ||
            keyed_add(&seen, comment, sizeof *comment) < count ||
            string_pool_find(&remarks->known, *comment)) {
            continue;
        }
        if (remarks->texts.count < MOST_REMARKS) {
            VECTOR_PUSH(remarks->texts, string_pool_add(&remarks->known, *comment));
        } else {
            remarks->left_out++;
        }
    }
    keyed_free(&seen);
}

void remarks_free(struct remarks *remarks) {
    free(remarks->texts.items);
    string_pool_free(&remarks->known);
}
