/* Text as editors and shells save it: with or without a byte order mark, in UTF-8 or UTF-16, with
 * any line ends. */
#ifndef HEAPPROF_FORMATS_TEXT_FILE_H
#define HEAPPROF_FORMATS_TEXT_FILE_H

#include "support/file.h"

struct text_file {
    char *next;
    size_t line_number; /* of the line last returned */
};

bool text_file_looks_like_one(const byte_vector *bytes);
/* The lines are cut out of `bytes`, which must outlive `file`. */
bool text_file_open(struct text_file *file, byte_vector *bytes);
/* Returns NULL at the end of the file. */
char *text_file_next_line(struct text_file *file);
/* Returns the unread text, from its first word on. */
const char *text_file_peek(const struct text_file *file);

/* Each of these skips spaces, and moves `*text` past what it names if that comes next. */
bool text_file_take(const char **text, const char *word);
bool text_file_take_decimal(const char **text, uint64_t *number);
/* The digits may have 0x before them. */
bool text_file_take_hex(const char **text, uint64_t *number);

/* Cuts the spaces around `text`, in place. */
char *text_file_trim(char *text);

#endif
