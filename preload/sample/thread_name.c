/* Naming a thread is rare, so all access here is sequentially consistent. */
#include "sample/thread_name.h"

#include "base/system.h"
#include "base/text.h"
#include "ledger/sites.h"

#define MOST_EXACT_NAMES 64
#define OTHER (LEDGER_THREAD_NAMES - 1)
#define OTHER_NAME "[other threads]"
#define MARK UINT32_C(0x9d5ac300)

THREAD_LOCAL _Atomic uint32_t thread_name_word = MARK;

/* Number 0 is not used. Threads that race may each add the same name, which does no harm. */
static struct {
    _Atomic bool is_filled;
    char text[SYSTEM_THREAD_NAME_SIZE];
} names[OTHER];
static _Atomic uint8_t last_number;
static bool uses_kernel;

static uint8_t find_or_add(const char *text, uint8_t highest) {
    uint8_t last = last_number;
    for (uint8_t number = 1; number <= last; number++) {
        if (names[number].is_filled && strcmp(names[number].text, text) == 0) {
            return number;
        }
    }
    while (last < highest) {
        if (atomic_compare_exchange_weak(&last_number, &last, last + 1)) {
            text_format(names[last + 1].text, sizeof names->text, "%s", text);
            names[last + 1].is_filled = true;
            return last + 1;
        }
    }
    return 0;
}

uint8_t thread_name_number(const char *name) {
    char text[SYSTEM_THREAD_NAME_SIZE];
    text_format(text, sizeof text, "%s", name);
    uint8_t number = find_or_add(text, MOST_EXACT_NAMES);
    if (number == 0) {
        text_hide_numbers(text);
        number = find_or_add(text, OTHER - 1);
    }
    return number != 0 ? number : OTHER;
}

void thread_name_set(pthread_t thread, const char *name) {
    /* Our variables are equally far from the descriptor in every thread. A faulty program may name
     * a thread that is gone, so nothing is written unless the mark is there. */
    _Atomic uint32_t *word = (void *)((uintptr_t)&thread_name_word - pthread_self() + thread);
    if ((*word & ~(uint32_t)UINT8_MAX) == MARK) {
        *word = MARK | thread_name_number(name);
    }
}

void thread_name_inherit(uint8_t number) {
    atomic_compare_exchange_strong(&thread_name_word, &(uint32_t){MARK}, MARK | number);
}

void thread_name_use_kernel(void) {
    uses_kernel = true;
}

NOINLINE uint8_t thread_name_look_up(void) {
    char name[SYSTEM_THREAD_NAME_SIZE];
    return uses_kernel && system_thread_name(name) ? thread_name_number(name) : 0;
}

ledger_ref thread_name_record(struct ledger *ledger, uint8_t number) {
    ledger_ref known = ledger->thread_names[number];
    if (known != 0 || (number != OTHER && !names[number].is_filled)) {
        return known;
    }
    ledger_ref fresh = sites_add_string(ledger, number == OTHER ? OTHER_NAME : names[number].text);
    return atomic_compare_exchange_strong(&ledger->thread_names[number], &known, fresh) ? fresh
                                                                                        : known;
}
