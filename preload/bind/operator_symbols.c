#include "bind/operator_symbols.h"

#include "base/compiler.h"
#include "bind/exports.h"

#define NAME(symbol) #symbol,

static bool withdrawn;

void operator_symbols_withdraw_unused(void) {
    static const char *const names[] = {NEW_FORMS(NAME) DELETE_FORMS(NAME)};
    withdrawn = exports_withdraw_unless_behind(names, COUNT_OF(names));
}

bool operator_symbols_are_withdrawn(void) {
    return withdrawn;
}
