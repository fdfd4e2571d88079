#include "page/markup.h"

#include "support/memory.h"
#include "support/temp.h"

#include <string.h>

const char *markup_text(const char *text) {
    /* The last two are valid UTF-8 that XML forbids. */
    static const char *const replacements[][2] = {{"&", "&amp;"},
                                                  {"<", "&lt;"},
                                                  {">", "&gt;"},
                                                  {"\"", "&quot;"},
                                                  {"\xef\xbf\xbe", "\\ufffe"},
                                                  {"\xef\xbf\xbf", "\\uffff"}};
    char *safe = NEW(char, strlen(text) * strlen("&quot;") + 1);
    for (char *end = safe; *text;) {
        size_t i = strchr("&<>\"\xef", *text) ? 0 : COUNT_OF(replacements);
        while (i < COUNT_OF(replacements) &&
               strncmp(text, replacements[i][0], strlen(replacements[i][0])) != 0) {
            i++;
        }
        end = i < COUNT_OF(replacements) ? stpcpy(end, replacements[i][1]) : mempcpy(end, text, 1);
        text += i < COUNT_OF(replacements) ? strlen(replacements[i][0]) : 1;
    }
    const char *name = temp_copy(safe);
    free(safe);
    return name;
}

void markup_expand(FILE *out, const char *template,
                   void (*fill)(FILE *out, const char *word, const void *context),
                   const void *context) {
    for (const char *open; (open = strstr(template, "{{"));) {
        const char *close = strstr(open, "}}");
        fwrite(template, 1, (size_t)(open - template), out);
        fill(out, temp_copy_bytes(open + 2, (size_t)(close - open) - 2), context);
        template = close + 2;
    }
    fputs(template, out);
}

const char *markup_class(enum style style) {
    static const char *const classes[] = {
        [STYLE_PLAIN] = "",  [STYLE_HEADING] = "strong",    [STYLE_FAINT] = "faint",
        [STYLE_BAD] = "bad", [STYLE_DOUBTFUL] = "doubtful", [STYLE_GOOD] = "good"};
    return classes[style];
}

void markup_paragraph(FILE *out, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(out, "<p class=\"%s\">%s</p>\n", markup_class(style),
            markup_text(temp_format_list(format, arguments)));
    va_end(arguments);
}
