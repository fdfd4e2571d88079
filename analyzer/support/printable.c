#include "support/printable.h"

#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A text that is cut keeps about this many bytes at each end. */
#define KEPT_END 200
#define LONGEST_CHARACTER 4

/* The two joiners, U+200C and U+200D, are not among these, since Persian and emoji need them. */
static const struct {
    uint32_t first, last;
} HIDDEN_RANGES[] = {
    {0xad, 0xad},      /* soft hyphen */
    {0x61c, 0x61c},    /* Arabic letter mark */
    {0x180e, 0x180e},  /* Mongolian vowel separator */
    {0x200b, 0x200b},  /* zero width space */
    {0x200e, 0x200f},  /* marks of direction */
    {0x2028, 0x202e},  /* line and paragraph separators, embeddings and overrides */
    {0x2060, 0x206f},  /* invisible operators, isolates and controls of shaping */
    {0xfeff, 0xfeff},  /* byte order mark */
    {0xfff9, 0xfffb},  /* annotations */
    {0xe0000, 0xe007f} /* tags */
};

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* Returns the length of the character at `text` if it is hidden, and otherwise 0. */
static size_t hidden_length(const char *text) {
    unsigned char first = (unsigned char)*text;
    size_t length = first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    uint32_t code = first & (0xffU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!continues_character(text[i])) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3f);
    }
    for (size_t i = 0; length > 0 && i < COUNT_OF(HIDDEN_RANGES); i++) {
        if (code >= HIDDEN_RANGES[i].first && code <= HIDDEN_RANGES[i].last) {
            return length;
        }
    }
    return 0;
}

size_t printable_escape(char *buffer, size_t capacity, const char *text) {
    size_t used = 0;
    buffer[0] = '\0';
    while (*text && capacity - used > LONGEST_CHARACTER) {
        size_t hidden = hidden_length(text);
        if (*text >= ' ' && *text <= '~') {
            buffer[used++] = *text++;
            buffer[used] = '\0';
            continue;
        }
        /* One byte of a character is no UTF-8 by itself, so text_escape spells it out. The bytes
         * that followed it are then in the same case. */
        char piece[LONGEST_CHARACTER + 1] = {*text++};
        for (size_t i = 1; !hidden && i < LONGEST_CHARACTER && continues_character(*text); i++) {
            piece[i] = *text++;
        }
        used += text_escape(buffer + used, capacity - used, piece);
    }
    return used;
}

/* Moves back to the start of the character or the \xNN that the index lies in. */
static size_t boundary_before(const char *text, size_t index) {
    for (size_t back = 1; back < strlen("\\xNN"); back++) {
        if (text[index - back] == '\\') {
            return index - back;
        }
    }
    for (size_t back = 1; back < LONGEST_CHARACTER && continues_character(text[index]); back++) {
        index--;
    }
    return index;
}

void printable_cut(char buffer[PRINTABLE_LONGEST], const char *text, size_t length) {
    size_t head = boundary_before(text, KEPT_END);
    size_t tail = boundary_before(text, length - KEPT_END);
    snprintf(buffer, PRINTABLE_LONGEST, "%.*s[%zu bytes cut, hash %016" PRIx64 "]%s", (int)head,
             text, tail - head, hash_bytes(length, text, length), text + tail);
}
