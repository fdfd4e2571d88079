/* The terminal as a grid to draw on, through ncurses. All text must be printable. */
#ifndef HEAPPROF_WATCH_CANVAS_H
#define HEAPPROF_WATCH_CANVAS_H

#include "support/terminal.h"
#include "watch/warden.h"

enum key {
    KEY_OF_NOTHING = -1,
    /* Those in between are characters. */
    KEY_OF_UP = 0x1000,
    KEY_OF_DOWN,
    KEY_OF_PAGE_UP,
    KEY_OF_PAGE_DOWN,
    KEY_OF_HOME,
    KEY_OF_END,
    KEY_OF_OPEN,
    KEY_OF_BACK,
};

struct canvas {
    int rows, columns;
    int keys; /* a descriptor that is readable when there are some */
    struct screen *screen;
    FILE *input;
    struct warden warden;
};

/* Takes over the terminal that standard output is. Returns false if it is none that we can draw on.
 */
bool canvas_open(struct canvas *canvas);
/* Gives the terminal back until the next canvas_show. */
void canvas_suspend(void);
void canvas_close(struct canvas *canvas);

/* Returns false if another job has the terminal. */
bool canvas_is_ours(void);
/* Returns whether the terminal's size has changed. */
bool canvas_follow_size(struct canvas *canvas);
/* Ctrl-C and its like come as characters. It does not wait. */
int canvas_next_key(void);

void canvas_clear(void);
/* Text that is wider than `width` loses its middle. What is off the screen is not drawn. */
void canvas_put(const struct canvas *canvas, int row, int column, int width, enum style style,
                const char *text);
void canvas_highlight(int row, int column, int width);
void canvas_show(void);

#endif
