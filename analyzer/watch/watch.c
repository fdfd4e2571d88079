#include "watch/watch.h"

#include "base/clock.h"
#include "render/tables.h"
#include "support/error.h"
#include "support/format.h"
#include "support/progress.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* The terminal's size is asked for this often, since under `run` its signal is the program's. */
#define GLANCE (250 * CLOCK_MILLISECOND)
/* After Ctrl-Z, the job has this long to stop before we draw again. */
#define TIME_TO_STOP (500 * CLOCK_MILLISECOND)
#define CONTROL(letter) ((letter) - '@')

static void print_lines(struct watch *watch) {
    const struct lookout *lookout = &watch->lookout;
    struct sighting *sighting = lookout->sighting;
    if (lookout->has_ended) {
        puts("It has ended.");
    } else if (sighting) {
        const struct reading *reading = &lookout->readings.items[lookout->readings.count - 1];
        printf("%s: resident %s, live heap %s. %s\n", tables_describe(&sighting->dataset.processes),
               format_bytes(reading->resident), format_bytes(reading->live),
               board_verdict(sighting).text);
        const char *doubts = board_doubts(lookout);
        for (const char *line; (line = table_next_line(&doubts));) {
            puts(line);
        }
        board_sort(sighting, ORDER_BY_GROWTH);
        table_print(board_table(sighting, 0, watch->limit));
        putchar('\n');
    }
    fflush(stdout);
}

static void suspend(struct watch *watch) {
    canvas_suspend();
    watch->suspended_until = clock_monotonic() + TIME_TO_STOP;
}

static bool may_draw(const struct watch *watch) {
    return watch->has_screen && clock_monotonic() >= watch->suspended_until && canvas_is_ours();
}

/* Returns false if the user has quit. */
static bool take_keys(struct watch *watch) {
    struct screen_state *state = &watch->state;
    for (int key; may_draw(watch) && (key = canvas_next_key()) != KEY_OF_NOTHING;) {
        *state->message = '\0';
        if (key == 'q') {
            return false;
        }
        if (key == 's') {
            lookout_update(&watch->lookout, true);
            snprintf(state->message, sizeof state->message, "%s",
                     watch->lookout.sighting ? sighting_save(watch->lookout.sighting)
                                             : "There is no profile to save.");
        } else if (key == CONTROL('Z')) {
            suspend(watch);
            kill(0, SIGTSTP);
        } else if (key == CONTROL('C') || key == CONTROL('\\')) {
            /* This is what the terminal would have done. */
            kill(0, key == CONTROL('C') ? SIGINT : SIGQUIT);
        } else {
            screen_press(state, &watch->canvas, &watch->lookout, key);
        }
    }
    return true;
}

/* Returns false if the signal ends the view. */
static bool take_signal(struct watch *watch) {
    struct signalfd_siginfo details;
    if (read(watch->signals, &details, sizeof details) != sizeof details ||
        details.ssi_signo != SIGTSTP) {
        return false;
    }
    if (watch->has_screen) {
        suspend(watch);
    }
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    return true;
}

/* Waits for a moment at most. Returns false if the view is to end. */
static bool take_news(struct watch *watch, uint64_t longest, bool *wants_drawing) {
    struct pollfd sources[] = {{watch->stop, POLLIN},
                               {watch->signals, POLLIN},
                               {may_draw(watch) ? watch->canvas.keys : -1, POLLIN}};
    longest = watch->has_screen && longest > GLANCE ? GLANCE : longest;
    struct timespec timeout = clock_timespec(longest);
    if (ppoll(sources, COUNT_OF(sources), &timeout, NULL) <= 0) {
        return true;
    }
    *wants_drawing = true;
    bool has_hung_up = sources[2].revents & (POLLHUP | POLLERR);
    return !sources[0].revents && (!sources[1].revents || take_signal(watch)) && !has_hung_up &&
           (!sources[2].revents || take_keys(watch));
}

static void show(struct watch *watch) {
    bool wants_drawing = false;
    uint64_t next_update = 0;
    for (bool goes_on = true; goes_on;) {
        uint64_t now = clock_monotonic();
        if (now >= next_update) {
            lookout_update(&watch->lookout, false);
            /* The first look at a program that has only just started finds nothing. */
            next_update =
                now + (watch->lookout.sighting || watch->period < GLANCE ? watch->period : GLANCE);
            wants_drawing = true;
            if (!watch->has_screen) {
                print_lines(watch);
                goes_on = !watch->lookout.has_ended && !ferror(stdout);
            }
        }
        if (!may_draw(watch)) {
            wants_drawing = true;
        } else if (canvas_follow_size(&watch->canvas) || wants_drawing) {
            screen_draw(&watch->state, &watch->canvas, &watch->lookout, watch->period);
            wants_drawing = false;
        }
        now = clock_monotonic();
        goes_on =
            goes_on && take_news(watch, next_update > now ? next_update - now : 0, &wants_drawing);
    }
    if (watch->has_screen) {
        canvas_close(&watch->canvas);
    }
    lookout_free(&watch->lookout);
}

void watch_run(struct watch *watch) {
    static const int taken[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        /* One that is ignored, as under nohup, stays so. */
        struct sigaction action;
        if (sigaction(taken[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) {
            sigaddset(&signals, taken[i]);
        }
    }
    watch->stop = -1;
    if ((watch->signals = signalfd(-1, &signals, SFD_CLOEXEC)) >= 0) {
        sigprocmask(SIG_BLOCK, &signals, NULL);
    }
    progress_silence();
    watch->has_screen = canvas_open(&watch->canvas);
    show(watch);
}

static void *show_on_thread(void *argument) {
    struct watch *watch = argument;
    show(watch);
    if (poll(&(struct pollfd){watch->stop, POLLIN}, 1, 0) == 0) {
        error_warn("the view is closed, and the program goes on. Ctrl-C would end it.");
    }
    temp_release();
    return NULL;
}

bool watch_start(struct watch *watch) {
    watch->signals = -1;
    if ((watch->stop = eventfd(0, EFD_CLOEXEC)) < 0) {
        return FAIL("cannot show the live view: %s", strerror(errno));
    }
    watch->has_screen = canvas_open(&watch->canvas);
    int error = pthread_create(&watch->thread, NULL, show_on_thread, watch);
    if (error != 0 && watch->has_screen) {
        canvas_close(&watch->canvas);
    }
    return error == 0 || FAIL("cannot show the live view: %s", strerror(error));
}

void watch_stop(struct watch *watch) {
    eventfd_write(watch->stop, 1);
    pthread_join(watch->thread, NULL);
    close(watch->stop);
}
