/* From the files and options on a command line to the dataset that the analyses take. */
#ifndef HEAPPROF_CLI_INPUTS_H
#define HEAPPROF_CLI_INPUTS_H

#include "analysis/dataset.h"
#include "cli/options.h"
#include "dump/dump_files.h"
#include "render/source.h"

/* With no paths, this reads the default file. Free the dataset after a failure too. */
bool inputs_load(struct dataset *dataset, const struct request *request, const char *const *paths,
                 size_t count, enum dataset_use use);
/* Loads the request's operands. With --base it loads a pair: the one operand, and then the base. */
bool inputs_load_with_base(struct dataset *dataset, const struct request *request);

/* Loads the request's operands, calls `work` and frees the dataset. */
enum status inputs_run(const struct request *request, enum dataset_use use,
                       enum status (*work)(const struct request *, const struct dataset *));

/* Does only the part of inputs_load that reads the options. */
bool inputs_read_options(struct dataset *dataset, const struct request *request);

/* Reads --source-dir and --sysroot. The result points into the request. */
struct sources inputs_sources(const struct request *request);
/* Reads --debug-dir and --sysroot. The result points into the request. */
bool inputs_debug_search(const struct request *request, struct debug_search *search);

#endif
