#include "watch/canvas.h"

#include "support/memory.h"
#include "support/tty.h"

#include <curses.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>

/* Escape alone is told from the start of another key after this many milliseconds. */
#define ESCAPE_DELAY 50
#define ESCAPE 27

/* We take signals by waiting for them, so the handlers that ncurses installs must go again. */
static SCREEN *new_screen(FILE *input) {
    static const int signals[] = {SIGINT, SIGTERM, SIGTSTP, SIGWINCH};
    struct sigaction actions[COUNT_OF(signals)];
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        sigaction(signals[i], NULL, &actions[i]);
    }
    SCREEN *screen = newterm(NULL, stdout, input);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        sigaction(signals[i], &actions[i], NULL);
    }
    return screen;
}

static void give_back(void) {
    endwin();
}

static void set_modes(void) {
    raw();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY);
    typeahead(-1);
    curs_set(0);
    if (terminal_uses_colour() && start_color() == OK && use_default_colors() == OK) {
        init_pair(STYLE_BAD, COLOR_RED, -1);
        init_pair(STYLE_DOUBTFUL, COLOR_YELLOW, -1);
        init_pair(STYLE_GOOD, COLOR_GREEN, -1);
    }
    refresh();
}

bool canvas_open(struct canvas *canvas) {
    *canvas = (struct canvas){0};
    /* The keys come from the same terminal, so standard input stays free for a program. */
    if (!tty_takes_escapes(STDOUT_FILENO) || !canvas_is_ours()) {
        return false;
    }
    canvas->keys = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (!(canvas->input = fdopen(canvas->keys, "r"))) {
        close(canvas->keys);
        return false;
    }
    if (!(canvas->screen = new_screen(canvas->input))) {
        fclose(canvas->input);
        return false;
    }
    set_modes();
    warden_start(&canvas->warden, give_back);
    canvas_follow_size(canvas);
    return true;
}

void canvas_suspend(void) {
    if (!isendwin()) {
        endwin();
    }
}

void canvas_close(struct canvas *canvas) {
    canvas_suspend();
    warden_dismiss(&canvas->warden);
    delscreen(canvas->screen);
    fclose(canvas->input);
}

bool canvas_is_ours(void) {
    /* It fails for a terminal that is not our session's, and that one has no jobs. */
    pid_t group = tcgetpgrp(STDOUT_FILENO);
    return group <= 0 || group == getpgrp();
}

bool canvas_follow_size(struct canvas *canvas) {
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0 &&
        is_term_resized(size.ws_row, size.ws_col)) {
        resize_term(size.ws_row, size.ws_col);
        clearok(curscr, true);
    }
    bool has_changed = canvas->rows != LINES || canvas->columns != COLS;
    canvas->rows = LINES;
    canvas->columns = COLS;
    return has_changed;
}

int canvas_next_key(void) {
    static const int meanings[][2] = {
        {ERR, KEY_OF_NOTHING},         {KEY_UP, KEY_OF_UP},     {'k', KEY_OF_UP},
        {KEY_DOWN, KEY_OF_DOWN},       {'j', KEY_OF_DOWN},      {KEY_PPAGE, KEY_OF_PAGE_UP},
        {KEY_NPAGE, KEY_OF_PAGE_DOWN}, {KEY_HOME, KEY_OF_HOME}, {KEY_END, KEY_OF_END},
        {'\n', KEY_OF_OPEN},           {'\r', KEY_OF_OPEN},     {KEY_ENTER, KEY_OF_OPEN},
        {KEY_RIGHT, KEY_OF_OPEN},      {ESCAPE, KEY_OF_BACK},   {KEY_LEFT, KEY_OF_BACK},
        {KEY_BACKSPACE, KEY_OF_BACK}};
    int key = getch();
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (key == meanings[i][0]) {
            return meanings[i][1];
        }
    }
    return key;
}

void canvas_clear(void) {
    erase();
}

void canvas_put(const struct canvas *canvas, int row, int column, int width, enum style style,
                const char *text) {
    width = column + width < canvas->columns ? width : canvas->columns - column;
    if (width <= 0 || move(row, column) == ERR) {
        return;
    }
    attr_t look = style == STYLE_HEADING ? A_BOLD : style == STYLE_FAINT ? A_DIM : A_NORMAL;
    attr_set(look, (short)(look == A_NORMAL && COLOR_PAIRS > STYLE_GOOD ? style : 0), NULL);
    addstr(terminal_fit(text, (size_t)width));
}

void canvas_highlight(int row, int column, int width) {
    mvchgat(row, column, width, A_REVERSE, 0, NULL);
}

void canvas_show(void) {
    refresh();
}
