/* The live view on a terminal: two curves and a list of sites, or one site with its stack. */
#ifndef HEAPPROF_WATCH_SCREEN_H
#define HEAPPROF_WATCH_SCREEN_H

#include "watch/board.h"
#include "watch/canvas.h"

/* What the user has chosen. A zeroed struct is the list, with the cursor on its first site. */
struct screen_state {
    enum board_order order;
    size_t cursor, first_shown; /* among the sites */
    uint64_t chosen;            /* tells the site that the cursor follows, or is 0 */
    bool is_open;
    size_t scrolled;   /* lines of the open site */
    char message[256]; /* shown in place of the keys until the next one is pressed */
};

/* Acts on a key that moves, sorts or opens. */
void screen_press(struct screen_state *state, const struct canvas *canvas,
                  const struct lookout *lookout, int key);
/* `period` is the time between updates. */
void screen_draw(struct screen_state *state, const struct canvas *canvas,
                 const struct lookout *lookout, uint64_t period);

#endif
