/* Changes that give a sum of profiles the form that scrapers need. */
#ifndef HEAPPROF_SERVE_SCRAPE_FORM_H
#define HEAPPROF_SERVE_SCRAPE_FORM_H

#include "model/profile.h"

/* Scrapers show a function's name as it is. The symbol stays, as the system name. */
void scrape_form_demangle(struct profile *profile);

/* Adds a location for a frame that is no code, and returns its index. */
uint32_t scrape_form_add_marker(struct profile *profile, const char *name);

/* Both of these free their argument. The first joins equal rows, and leaves out all that no row
 * uses. The second takes the outermost frames off each stack that is too deep for Pyroscope. */
struct profile *scrape_form_compact(struct profile *profile);
struct profile *scrape_form_cut_stacks(struct profile *profile);

#endif
