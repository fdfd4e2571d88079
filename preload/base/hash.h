/* Hashing for the tables, and the generator behind sampling. Safe anywhere. */
#ifndef HEAPPROF_BASE_HASH_H
#define HEAPPROF_BASE_HASH_H

#include "base/compiler.h"

#include <stddef.h>
#include <stdint.h>

/* 2^64 divided by the golden ratio. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* Every bit of the result depends on every bit of `word`. */
static inline uint64_t hash_word(uint64_t word) {
    uint128 product = (uint128)word * HASH_MULTIPLIER;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_combine(uint64_t hash, uint64_t word) {
    return hash_word((hash + HASH_MULTIPLIER) ^ word);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    const unsigned char *next = bytes;
    for (uint64_t word; size >= sizeof word; next += sizeof word, size -= sizeof word) {
        __builtin_memcpy(&word, next, sizeof word);
        hash = hash_combine(hash, word);
    }
    while (size-- > 0) {
        hash = hash_combine(hash, *next++);
    }
    return hash;
}

/* This is splitMix64. Any state is a good seed. */
static inline uint64_t hash_next_random(uint64_t *state) {
    uint64_t value = *state += HASH_MULTIPLIER;
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

#endif
