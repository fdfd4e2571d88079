#include "base/quantity.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "cli/verbs.h"
#include "render/json.h"
#include "render/tables.h"
#include "support/format.h"

#include <math.h>
#include <string.h>

static const struct {
    enum option option;
    const struct value_type *type;
} TOTALS[] = {{OPTION_MAX_INUSE, &SAMPLE_TYPES[SAMPLE_INUSE_SPACE]},
              {OPTION_MAX_PEAK, &SAMPLE_TYPES[SAMPLE_PEAK_SPACE]},
              {OPTION_MAX_ALLOCS, &SAMPLE_TYPES[SAMPLE_ALLOC_OBJECTS]},
              {OPTION_MAX_MAPPED, &MAPPED_TYPE}};

/* Parses a number that may be followed by one of `suffixes`. `suffix` gets which one that was,
 * counting from 1, or 0 if there was none. */
static bool parse_number(const char *text, const char *suffixes, double *number, int *suffix) {
    char *end;
    *number = strtod(text, &end);
    end += strspn(end, " ");
    const char *found = *end ? strchr(suffixes, *end) : NULL;
    *suffix = found ? (int)(found - suffixes) + 1 : 0;
    return end != text && isfinite(*number) && *number >= 0 && !end[found != NULL];
}

static bool parse_amount(const struct request *request, enum option option, const char *unit,
                         double *amount) {
    const char *text = options_value(request, option);
    uint64_t bytes;
    int thousands;
    if (strcmp(unit, "bytes") != 0 && parse_number(text, "kKMG", amount, &thousands)) {
        *amount *= pow(1000, thousands > 1 ? thousands - 1 : thousands);
    } else if (strcmp(unit, "bytes") == 0 && quantity_parse_size(text, &bytes)) {
        *amount = (double)bytes;
    } else {
        return FAIL("--%s takes %s, not '%s'", options_name(option),
                    option == OPTION_MAX_INCREASE ? "a share such as 10%, or an amount"
                    : option == OPTION_MAX_ALLOCS ? "a number such as 5000 or 2.5M"
                                                  : "a size such as 200M",
                    text);
    }
    return true;
}

static bool is_exact(const series_vector *processes) {
    FOR_EACH (process, *processes) {
        bool exact = profile_rate(series_latest(process)->profile) == 1;
        FOR_EACH (row, series_latest(process)->rows) {
            exact &= row->probability == 1;
        }
        if (!exact) {
            return FAIL("%s: --max-peak needs a profile made with HEAPPROF_RATE=1, "
                        "since a sampled peak reads high",
                        series_latest(process)->profile->title);
        }
    }
    return true;
}

static bool check_increase(const struct request *request, const struct dataset *dataset,
                           struct budget *budget) {
    double share = 0;
    double amount = 0;
    int percent;
    if (!parse_number(options_value(request, OPTION_MAX_INCREASE), "%", &share, &percent) ||
        !percent) {
        share = 0;
        if (!parse_amount(request, OPTION_MAX_INCREASE, dataset->type.unit, &amount)) {
            return false;
        }
    }
    if (sample_type_is(dataset->type.type, SAMPLE_PEAK_SPACE) && !is_exact(&dataset->processes)) {
        return false;
    }
    struct diff diff = diff_compute(series_latest(&dataset->processes.items[1]),
                                    series_latest(&dataset->processes.items[0]), dataset->type,
                                    &dataset->wrappers, false);
    *budget = budget_check_increase(&diff, share / 100, amount);
    budget->name = options_name(OPTION_MAX_INCREASE);
    free(diff.sites.items);
    return true;
}

static bool check_unreachable(const struct request *request, const struct dataset *dataset,
                              const series_vector *checked, struct budget *budget) {
    double limit;
    if (!parse_amount(request, OPTION_MAX_UNREACHABLE, "bytes", &limit)) {
        return false;
    }
    struct leaks leaks = leaks_find(checked, &dataset->wrappers, &(struct suppressions){0});
    *budget = budget_check_unreachable(&leaks, limit);
    budget->name = options_name(OPTION_MAX_UNREACHABLE);
    struct scan_totals totals = leaks.holdings.scan;
    leaks_free(&leaks);
    if (totals.unscanned > 0) {
        return FAIL(
            "--max-unreachable needs profiles that heapprof scan or run --leak-check wrote");
    }
    return budget->outcome == BUDGET_EXCEEDED || reach_is_all(&totals) ||
           FAIL("--max-unreachable cannot pass, since the scan could not judge the whole heap");
}

static bool check_all(const struct request *request, const struct dataset *dataset,
                      struct budget *budgets, size_t *count) {
    bool has_base = options_value(request, OPTION_BASE);
    series_vector checked = {dataset->processes.items, has_base ? 1 : dataset->processes.count, 0};
    for (size_t i = 0; i < COUNT_OF(TOTALS); i++) {
        struct value_type type = *TOTALS[i].type;
        double limit;
        if (!options_value(request, TOTALS[i].option)) {
            continue;
        }
        if (!parse_amount(request, TOTALS[i].option, type.unit, &limit) ||
            !dataset_require(dataset, type.type, "") ||
            (TOTALS[i].option == OPTION_MAX_PEAK && !is_exact(&checked))) {
            return false;
        }
        budgets[*count] = budget_check_total(&checked, type, limit, &dataset->wrappers);
        budgets[(*count)++].name = options_name(TOTALS[i].option);
    }
    if (options_value(request, OPTION_MAX_UNREACHABLE) &&
        !check_unreachable(request, dataset, &checked, &budgets[(*count)++])) {
        return false;
    }
    return !has_base || check_increase(request, dataset, &budgets[(*count)++]);
}

static void print(const struct budget *budget) {
    const char *(*format)(double, const char *) =
        budget->is_increase ? format_change : format_value;
    const char *unit = budget->type.unit;
    bool exceeded = budget->outcome == BUDGET_EXCEEDED;
    terminal_paragraph(
        exceeded ? STYLE_BAD : STYLE_GOOD, "%s --%s: %s is %s, and the budget is %s%s",
        exceeded ? "FAILED" : "ok", budget->name, temp_printable(budget->type.type),
        format(budget->actual, unit), format(budget->limit, unit),
        budget->outcome == BUDGET_WITHIN_NOISE ? "; the excess is within sampling noise" : "");
    struct table table = {
        .columns = {{budget->is_increase ? "rise" : "amount"}, {"site", .is_text = true}}};
    for (size_t i = 0; exceeded && i < budget->culprit_count; i++) {
        VECTOR_PUSH(table.rows, {.cells = {{.text = format(budget->culprits[i].value, unit)},
                                           {.text = grouping_title(&budget->culprits[i].where)}}});
    }
    table_print(table);
}

static bool has_budget(const struct request *request) {
    if (!options_value(request, OPTION_BASE) != !options_value(request, OPTION_MAX_INCREASE)) {
        return FAIL("--base and --max-increase go together");
    }
    return options_value(request, OPTION_BASE) || options_value(request, OPTION_MAX_INUSE) ||
           options_value(request, OPTION_MAX_PEAK) || options_value(request, OPTION_MAX_ALLOCS) ||
           options_value(request, OPTION_MAX_MAPPED) ||
           options_value(request, OPTION_MAX_UNREACHABLE) ||
           FAIL("check needs a budget, such as --max-inuse 200M. See heapprof check --help.");
}

static enum status announce(const struct request *request, const struct budget *budgets,
                            size_t count) {
    bool exceeded = false;
    for (size_t i = 0; i < count; i++) {
        exceeded |= budgets[i].outcome == BUDGET_EXCEEDED;
        if (!options_value(request, OPTION_JSON)) {
            print(&budgets[i]);
        }
    }
    if (options_value(request, OPTION_JSON)) {
        json_print_budgets(budgets, count);
    }
    return exceeded ? STATUS_FOUND : STATUS_DONE;
}

static enum status run(const struct request *request) {
    struct dataset dataset = {.drops_suppressed = true};
    struct budget budgets[COUNT_OF(TOTALS) + 2];
    size_t count = 0;
    bool checked = has_budget(request) && inputs_load_with_base(&dataset, request) &&
                   check_all(request, &dataset, budgets, &count);
    /* The culprits' names belong to the dataset. */
    enum status status = checked ? announce(request, budgets, count) : STATUS_ERROR;
    dataset_free(&dataset);
    return status;
}

const struct verb VERB_CHECK = {
    .name = "check",
    .operands = "[FILE...]",
    .summary = "memory budgets for CI",
    .details = "Exits with 1 if a budget is exceeded by more than sampling noise, "
               "and names the sites that are responsible. "
               "--max-increase applies to the sample type that --sample-index picks.",
    .example = "--max-inuse 200M --base main.pb.gz --max-increase 10% new.pb.gz",
    .options = WITH(MAX_INUSE) | WITH(MAX_PEAK) | WITH(MAX_ALLOCS) | WITH(MAX_MAPPED) |
               WITH(MAX_UNREACHABLE) | WITH(SUPPRESSIONS) | WITH(BASE) | WITH(MAX_INCREASE) |
               WITH(WRAPPER) | WITH(SAMPLE_INDEX) | WITH(JSON) | WITH_READING,
    .most_operands = SIZE_MAX,
    .run = run,
};
