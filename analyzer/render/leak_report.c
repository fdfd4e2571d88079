#include "render/leak_report.h"

#include "base/text.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

static const struct {
    const char *title, *name;
} MANNERS[] = {[LOST_DIRECTLY] = {"Direct leak", "direct"},
               [LOST_INDIRECTLY] = {"Indirect leak", "indirect"},
               [LOST_UNSAMPLED] = {"Leak", "unsampled"}};

static const char *describe_amount(struct block_count amount) {
    return temp_format("%" PRId64 " byte%s in %" PRId64 " block%s", amount.bytes,
                       amount.bytes == 1 ? "" : "s", amount.objects,
                       amount.objects == 1 ? "" : "s");
}

static const char *count_processes(size_t count) {
    return temp_format("%zu process%s", count, count == 1 ? "" : "es");
}

static const char *describe_group(const struct process_group *group) {
    const char *first = temp_format("%s (pid %" PRId64 ")", group->command, group->first_pid);
    return group->count == 1 ? first
                             : temp_format("%s and %zu more process%s", first, group->count - 1,
                                           group->count == 2 ? "" : "es");
}

static void print_frame(const struct frame *frame, uint32_t depth, FILE *out) {
    fprintf(out, "    #%u %s", depth, frame->function);
    if (*frame->file) {
        fprintf(out, " %s:%" PRId64, frame->file, frame->line);
    } else if (*frame->library) {
        fprintf(out, " (%s)", frame->library);
    }
    fputc('\n', out);
}

static void print_leak(const struct listed_leak *leak, FILE *out) {
    fprintf(out, "\n%s of %s, in %s, ", MANNERS[leak->manner].title, describe_amount(leak->amount),
            describe_group(&leak->processes));
    if (leak->manner == LOST_UNSAMPLED) {
        fputs("with no stack:\n    They were not sampled. At rate 1, all that reaches malloc is.\n",
              out);
        return;
    }
    fputs("allocated from:\n", out);
    /* What calls main is the same in every program. */
    for (uint32_t depth = 0; depth < leak->depth &&
                             (depth == 0 || strcmp(leak->frames[depth - 1].function, "main") != 0);
         depth++) {
        print_frame(&leak->frames[depth], depth, out);
    }
}

static void print_verdict(const struct leak_list *list, FILE *out) {
    size_t total = list->checked_count + list->unchecked_count;
    fputs("heapprof: ", out);
    if (list->leaks.count > 0) {
        fprintf(out, "%s leaked, in %s%s.", describe_amount(list->lost),
                count_processes(list->leaking_count),
                total > list->leaking_count ? temp_format(" of %zu", total) : "");
    } else if (list->checked_count > 0) {
        fprintf(out, "no leaks in the %s checked.", count_processes(list->checked_count));
    } else {
        fputs("no process was checked.", out);
    }
    if (list->suppressed.objects > 0) {
        fprintf(out, " Suppressed: %s.", describe_amount(list->suppressed));
    }
    if (list->unchecked_count > 0 && list->checked_count > 0) {
        fprintf(out, " %s could not be checked, which is an error.",
                count_processes(list->unchecked_count));
    }
    fputc('\n', out);
}

void leak_report_text(const struct leak_list *list, FILE *out) {
    FOR_EACH (leak, list->leaks) {
        print_leak(leak, out);
    }
    fputs(list->leaks.count > 0 ? "\n" : "", out);
    FOR_EACH (warning, list->warnings) {
        fprintf(out, "heapprof: in a process with leaks, %s\n", *warning);
    }
    FOR_EACH (unchecked, list->unchecked) {
        fprintf(out, "heapprof: cannot check %s: %s\n", describe_group(&unchecked->processes),
                unchecked->cause);
    }
    if (list->partly_sampled_forks > 0) {
        fprintf(out,
                "heapprof: left out the unsampled leaks of %s made by fork, "
                "since those may be inherited. Leave out --rate to tell.\n",
                count_processes(list->partly_sampled_forks));
    }
    print_verdict(list, out);
}

static const char *unless_empty(const char *text) {
    return *text ? text : NULL;
}

static json_t *required(json_t *value) {
    if (!value) {
        memory_exhausted();
    }
    return value;
}

/* Adds the group's fields to the object. */
static json_t *with_group(const struct process_group *group, json_t *object) {
    json_object_update_new(
        required(object),
        required(json_pack("{ss sI sI}", "command", group->command, "pid",
                           (json_int_t)group->first_pid, "processes", (json_int_t)group->count)));
    return object;
}

static json_t *frame_as_json(const struct frame *frame) {
    return required(json_pack(
        "{ss ss* so* ss*}", "function", frame->function, "file", unless_empty(frame->file), "line",
        frame->line ? json_integer(frame->line) : NULL, "library", unless_empty(frame->library)));
}

static json_t *leak_as_json(const struct listed_leak *leak) {
    json_t *stack = json_array();
    for (uint32_t i = 0; leak->manner != LOST_UNSAMPLED && i < leak->depth; i++) {
        json_array_append_new(stack, frame_as_json(&leak->frames[i]));
    }
    json_t *site = frame_as_json(&leak->frames[leak->blamed]);
    json_object_update_new(
        site,
        required(json_pack("{ss sI sI so}", "kind", MANNERS[leak->manner].name, "unreachable_bytes",
                           (json_int_t)leak->amount.bytes, "unreachable_objects",
                           (json_int_t)leak->amount.objects, "stack", stack)));
    return with_group(&leak->processes, site);
}

void leak_report_json(const struct leak_list *list, int program_status, int status, FILE *out) {
    json_t *sites = json_array();
    FOR_EACH (leak, list->leaks) {
        json_array_append_new(sites, leak_as_json(leak));
    }
    json_t *unchecked = json_array();
    FOR_EACH (entry, list->unchecked) {
        json_array_append_new(
            unchecked, with_group(&entry->processes, json_pack("{ss}", "cause", entry->cause)));
    }
    json_t *warnings = json_array();
    FOR_EACH (warning, list->warnings) {
        json_array_append_new(warnings, json_string(*warning));
    }
    json_t *document = required(json_pack(
        "{sb si si sI sI sI sI sI so so so}", "passed",
        list->leaks.count == 0 && list->unchecked_count == 0, "status", status, "program_status",
        program_status, "checked", (json_int_t)list->checked_count, "unreachable_bytes",
        (json_int_t)list->lost.bytes, "unreachable_objects", (json_int_t)list->lost.objects,
        "suppressed_bytes", (json_int_t)list->suppressed.bytes, "suppressed_objects",
        (json_int_t)list->suppressed.objects, "warnings", warnings, "unchecked", unchecked, "sites",
        sites));
    json_dumpf(document, out, JSON_INDENT(1));
    fputc('\n', out);
    json_decref(document);
}

void leak_report_suppressions(const struct leak_list *list, FILE *out) {
    struct keyed written = {0};
    FOR_EACH (leak, list->leaks) {
        const char *pattern = leak_list_pattern_for(leak);
        uint32_t count = written.count;
        if (leak->is_held_by_others || keyed_add(&written, pattern, strlen(pattern)) < count) {
            continue;
        }
        const struct frame *frame = &leak->frames[leak->blamed];
        fprintf(out, "# In %s", leak->processes.command);
        if (*frame->file) {
            fprintf(out, ", at %s:%" PRId64, text_base_name(frame->file), frame->line);
        }
        fprintf(out, ".%s\nleak:%s\n",
                strcmp(frame->function, "main") == 0 ? " This hides nearly every other leak too."
                                                     : "",
                pattern);
    }
    keyed_free(&written);
}
