#include "support/pattern.h"

#include "support/error.h"

bool pattern_add(struct pattern *pattern, const char *expression) {
    regex_t compiled;
    int error = regcomp(&compiled, expression, REG_EXTENDED | REG_NOSUB);
    if (error != 0) {
        char cause[200];
        regerror(error, &compiled, cause, sizeof cause);
        return FAIL("'%s' is no regular expression: %s", expression, cause);
    }
    VECTOR_PUSH(pattern->alternatives, compiled);
    return true;
}

bool pattern_matches(const struct pattern *pattern, const char *text) {
    FOR_EACH (alternative, pattern->alternatives) {
        if (*text && regexec(alternative, text, 0, NULL, 0) == 0) {
            return true;
        }
    }
    return false;
}

bool pattern_matches_constant(struct pattern *pattern, const char *expression, const char *text) {
    if (pattern->alternatives.count == 0 && !pattern_add(pattern, expression)) {
        memory_exhausted();
    }
    return pattern_matches(pattern, text);
}

void pattern_free(struct pattern *pattern) {
    FOR_EACH (alternative, pattern->alternatives) {
        regfree(alternative);
    }
    free(pattern->alternatives.items);
    *pattern = (struct pattern){0};
}

bool pattern_recall(struct pattern_memo *memo, struct pattern *pattern, const char *expression,
                    const char *text) {
    const void *key[] = {pattern, text};
    uint32_t number = keyed_add(&memo->numbers, key, sizeof key);
    if (number == memo->answers.count) {
        VECTOR_PUSH(memo->answers, pattern_matches_constant(pattern, expression, text));
    }
    return memo->answers.items[number];
}

void pattern_free_memo(struct pattern_memo *memo) {
    keyed_free(&memo->numbers);
    free(memo->answers.items);
}
