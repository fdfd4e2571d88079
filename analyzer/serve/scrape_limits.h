/* What Pyroscope accepts by default, and an account of how much of that some rows take. */
#ifndef HEAPPROF_SERVE_SCRAPE_LIMITS_H
#define HEAPPROF_SERVE_SCRAPE_LIMITS_H

#include "model/profile.h"

/* It refuses a profile with more rows. */
#define SCRAPE_MOST_ROWS 16000
/* This is before compression. Its limit on a profile is 4 MiB, but its limit on a burst is lower,
 * and a profile that is over that one is refused every time too. */
#define SCRAPE_MOST_BYTES ((size_t)2 << 20)
/* It takes the innermost frames off a deeper stack. */
#define SCRAPE_DEEPEST_STACK 1000

struct scrape_account {
    const struct profile *profile;
    size_t rows, bytes;
    uint32_t location_count;
    uint32_t *location_ids; /* in the file, or 0 for a location that is not in it yet */
    struct keyed counted;   /* the strings, functions and mappings that are */
};

/* The account starts with what the profile takes apart from its rows, and with room for one more
 * row and comment. */
void scrape_account_open(struct scrape_account *account, const struct profile *profile);
/* Counts a row and all that it is the first to use, unless the rows or the bytes would then be
 * over this share of their limit. Returns whether it did. The count is never too low for a file
 * whose rows and locations come in the order of these calls. */
bool scrape_account_add(struct scrape_account *account, const struct sample *row, double share);
/* Returns the share of the rows or of the bytes that is used, whichever is larger. */
double scrape_account_used(const struct scrape_account *account);
void scrape_account_close(struct scrape_account *account);

#endif
