/* What to tell the user about generated code that has no name. */
#ifndef HEAPPROF_RENDER_GENERATED_NAMES_H
#define HEAPPROF_RENDER_GENERATED_NAMES_H

#include "analysis/sites.h"

/* Returns how to get names for the generated code that may be to blame, or NULL if there is none.
 */
const char *generated_names_advise(const struct example *example);

#endif
