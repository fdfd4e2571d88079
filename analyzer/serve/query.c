#include "serve/query.h"

#include "base/quantity.h"
#include "formats/pprof_writer.h"
#include "support/error.h"

#define MOST_SECONDS 3600

static bool refuse(struct http_exchange *exchange, unsigned status, const char *message) {
    http_refuse(exchange, status, message);
    return false;
}

bool query_switch(struct http_exchange *exchange, const char *name, bool *is_on) {
    const char *text = http_parameter(exchange, name);
    return !text || quantity_parse_switch(*text ? text : "1", is_on) ||
           refuse(exchange, 400, temp_format("%s must be 1 or 0.", name));
}

bool query_number(struct http_exchange *exchange, const char *name, uint64_t least, uint64_t most,
                  uint64_t *number) {
    const char *text = http_parameter(exchange, name);
    return !text || (quantity_parse_count(text, number) && *number >= least && *number <= most) ||
           refuse(exchange, 400,
                  temp_format("%s must be a whole number from %lu to %lu.", name, least, most));
}

bool query_seconds(struct http_exchange *exchange, uint64_t *seconds) {
    return query_number(exchange, "seconds", 1, MOST_SECONDS, seconds);
}

bool query_members(struct http_exchange *exchange, struct family *family, bool with_blocks,
                   const struct member **only) {
    const char *wanted = http_parameter(exchange, "pid");
    pid_t pid = 0;
    if (wanted && !proc_parse_pid(wanted, &pid)) {
        return refuse(exchange, 400, "pid must be a process id.");
    }
    if (!family_refresh(family, with_blocks)) {
        return refuse(exchange, 503, error_text());
    }
    return (*only = family_find(family, pid)) || !wanted ||
           refuse(exchange, 404,
                  "That is none of the profiled processes. /debug/pprof/ lists them.");
}

bool query_send_profile(struct http_exchange *exchange, const struct profile *profile,
                        const char *file_name) {
    byte_vector file = {0};
    bool is_written = pprof_write(profile, &file);
    if (is_written) {
        exchange->type = "application/octet-stream";
        exchange->file_name = file_name;
        fwrite(file.items, 1, file.count, exchange->body);
    }
    free(file.items);
    return is_written;
}
