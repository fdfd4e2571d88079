/* The compiler attributes that the library relies on, named once. */
#ifndef HEAPPROF_BASE_COMPILER_H
#define HEAPPROF_BASE_COMPILER_H

#define EXPORT __attribute__((visibility("default")))
/* On a declaration, this lets the fast path reach the variable without a load from the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* On the definition of a function of exact mode's path. The linker inlines it into other files. */
#define HOT_PATH inline __attribute__((always_inline))
/* Or gcc may take a hook's slow path for rare code, and optimise it for size. */
#define HOT __attribute__((hot, noinline))
#define COLD __attribute__((cold, noinline))
#define PRINTF_LIKE(format_index, first_argument)                                                  \
    __attribute__((format(printf, format_index, first_argument)))

/* The other TLS models allocate on first use and after a dlopen, which recurses into malloc. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

__extension__ typedef unsigned __int128 uint128;

#endif
