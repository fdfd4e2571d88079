/* What the driver gives to a file of shapes, and asks of it.
 *
 * A shape is one function that allocates. Its name begins with grows_ or flat_, which is the truth
 * that `leaks` is held to. By the end of the run, one that grows has gained at least
 * shapes_growth() bytes, and is still gaining. */
#ifndef SHAPES_H
#define SHAPES_H

#include "../programs/site.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SHAPES_TICKS = 2000 };

#define SHAPE UNTOUCHED

/* Returns a number from 0 up to 1. The seed decides the sequence. */
double shapes_random(void);
/* Returns the same in each call of a run: from 40 to 160 samples' worth of bytes. */
size_t shapes_growth(void);

/* The file of shapes defines these two. The clock moves on between the ticks. */
void shapes_tick(int tick);
/* This is called before a clean exit, and frees what a tidy program would. */
void shapes_shut_down(void);

#ifdef __cplusplus
}
#endif

#endif
