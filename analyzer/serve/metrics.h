/* Totals in Prometheus's text format. */
#ifndef HEAPPROF_SERVE_METRICS_H
#define HEAPPROF_SERVE_METRICS_H

#include "target/family.h"
#include "target/gauges.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metrics_write(FILE *out, const struct family_totals *totals);
/* Leaves out those that are absent. */
void metrics_write_gauges(FILE *out, const struct gauges *gauges);

#endif
