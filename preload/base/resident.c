#include "base/resident.h"

#include "base/system.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>

/* A sample has little stack, so the file is read in pieces. */
#define PIECE_SIZE 512

static const char FIELDS[RESIDENT_FIGURES][10] = {
    [RESIDENT_TOTAL] = "VmRSS:",  [RESIDENT_ANONYMOUS] = "RssAnon:",
    [RESIDENT_FILE] = "RssFile:", [RESIDENT_SHARED] = "RssShmem:",
    [RESIDENT_SWAP] = "VmSwap:",  [RESIDENT_PEAK] = "VmHWM:"};

static void parse_line(struct resident_reading *reading, const char *line) {
    for (enum resident_figure figure = 0; figure < RESIDENT_FIGURES; figure++) {
        size_t length = strlen(FIELDS[figure]);
        if (strncmp(line, FIELDS[figure], length) == 0) {
            const char *number = line + length + strspn(line + length, " \t");
            uint64_t kibibytes;
            if (text_read_decimal(&number, &kibibytes)) {
                resident_set(reading, figure, kibibytes << 10);
            }
        }
    }
}

void resident_parse(struct resident_reading *reading, const char *lines) {
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        parse_line(reading, lines);
    }
}

/* Each read goes on where the last one ended, so the kernel makes the text once and its figures are
 * of one instant. Only a list of numbers, such as the groups, is longer than a piece, and no part
 * of that looks like a field. */
static void read_in_pieces(struct resident_reading *reading, int descriptor) {
    char piece[PIECE_SIZE];
    size_t kept = 0;
    for (uint64_t offset = 0; reading->known != (1U << RESIDENT_FIGURES) - 1;) {
        ssize_t count = system_read_at(descriptor, piece + kept, sizeof piece - 1 - kept, offset);
        if (count <= 0) {
            return;
        }
        offset += (uint64_t)count;
        piece[kept + (size_t)count] = '\0';
        resident_parse(reading, piece);
        const char *last_break = strrchr(piece, '\n');
        const char *unfinished = last_break ? last_break + 1 : "";
        kept = strlen(unfinished);
        memmove(piece, unfinished, kept);
    }
}

struct resident_reading resident_read_own(uint64_t time) {
    /* The first has no figures once the main thread has ended, and not every kernel has the second.
     */
    static const char *const paths[] = {"/proc/self/status", "/proc/thread-self/status"};
    struct resident_reading reading = {time};
    for (size_t i = 0; i < COUNT_OF(paths) && reading.known == 0; i++) {
        int descriptor = system_open(paths[i], O_RDONLY);
        if (descriptor >= 0) {
            read_in_pieces(&reading, descriptor);
            system_close(descriptor);
        }
    }
    return reading;
}
