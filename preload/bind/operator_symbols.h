/* The symbols of C++'s new and delete, and withdrawing ours where there is nothing to forward to.
 *
 * A C program has no operators behind ours. If we went on exporting them, a C++ plugin that it
 * loads would bind to ours instead of its own runtime's, or its own replacements. No loader has a
 * call to withdraw a symbol, so we set its value to 0 in our own symbol table. */
#ifndef HEAPPROF_BIND_OPERATOR_SYMBOLS_H
#define HEAPPROF_BIND_OPERATOR_SYMBOLS_H

#include <stdbool.h>

#define NEW_FORMS(X)                                                                               \
    X(_Znwm)                                                                                       \
    X(_Znam)                                                                                       \
    X(_ZnwmRKSt9nothrow_t)                                                                         \
    X(_ZnamRKSt9nothrow_t)                                                                         \
    X(_ZnwmSt11align_val_t)                                                                        \
    X(_ZnamSt11align_val_t)                                                                        \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t)                                                          \
    X(_ZnamSt11align_val_tRKSt9nothrow_t)

#define DELETE_FORMS(X)                                                                            \
    X(_ZdlPv)                                                                                      \
    X(_ZdaPv)                                                                                      \
    X(_ZdlPvm)                                                                                     \
    X(_ZdaPvm)                                                                                     \
    X(_ZdlPvRKSt9nothrow_t)                                                                        \
    X(_ZdaPvRKSt9nothrow_t)                                                                        \
    X(_ZdlPvSt11align_val_t)                                                                       \
    X(_ZdaPvSt11align_val_t)                                                                       \
    X(_ZdlPvmSt11align_val_t)                                                                      \
    X(_ZdaPvmSt11align_val_t)                                                                      \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                         \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

/* Call it after image_start and before the first dlopen. It does nothing if a weak reference has
 * been bound to one of the operators: the code that is running may just have tested that one. */
void operator_symbols_withdraw_unused(void);
/* Call it from our constructor, while no other runs. It finishes what the first function had to
 * leave, and sets the weak references to NULL, as they would be without us. */
void operator_symbols_withdraw_referenced(void);
/* Call it when one of our operators is called and has nothing to forward to. The program has then
 * come to rely on them, and they stay. */
void operator_symbols_keep(void);

/* Returns false if they had to stay, or the system did not let us withdraw them. */
bool operator_symbols_are_withdrawn(void);

#endif
