/* What the routes have in common. A function that reads a query leaves its result alone if the
 * parameter is absent, and returns false if it has made the answer an error. */
#ifndef HEAPPROF_SERVE_QUERY_H
#define HEAPPROF_SERVE_QUERY_H

#include "serve/http.h"
#include "target/family.h"

bool query_switch(struct http_exchange *exchange, const char *name, bool *is_on);
bool query_number(struct http_exchange *exchange, const char *name, uint64_t least, uint64_t most,
                  uint64_t *number);
bool query_seconds(struct http_exchange *exchange, uint64_t *seconds);
/* Reads the family anew, and finds the member that `pid` names. The caller holds its lock. */
bool query_members(struct http_exchange *exchange, struct family *family, bool with_blocks,
                   const struct member **only);

/* Makes the profile the answer. After a failure, the error is yet to be sent. */
bool query_send_profile(struct http_exchange *exchange, const struct profile *profile,
                        const char *file_name);

#endif
