#include "profile/dictionary.h"

#include "base/text.h"
#include "profile/table.h"

struct dictionary_entry {
    int64_t index;
    uint64_t function_id; /* 0 unless a function has this name */
    ProtobufCBinaryData escaped;
    UT_hash_handle hh;
    char text[];
};

static bool is_plain(const char *text) {
    while (*text >= ' ' && *text <= '~') {
        text++;
    }
    return *text == '\0';
}

static struct dictionary_entry *intern(struct dictionary *dictionary, const char *text) {
    struct arena *arena = dictionary->arena;
    size_t length = strlen(text);
    struct dictionary_entry *entry;
    HASH_FIND(hh, dictionary->entries, text, length, entry);
    if (entry || !(entry = arena_allocate(arena, 1, sizeof *entry + length + 1))) {
        return entry;
    }
    memcpy(entry->text, text, length + 1);
    /* Index 0 is the empty string's. */
    entry->index = HASH_COUNT(dictionary->entries) + 1;
    entry->escaped = (ProtobufCBinaryData){length, (uint8_t *)entry->text};
    char *escaped = is_plain(text) ? NULL : ARENA_NEW(arena, char, TEXT_ESCAPED_CAPACITY(length));
    if (escaped) {
        entry->escaped.len = text_escape(escaped, TEXT_ESCAPED_CAPACITY(length), text);
        entry->escaped.data = (uint8_t *)escaped;
    }
    HASH_ADD_KEYPTR(hh, dictionary->entries, entry->text, length, entry);
    return entry;
}

int64_t dictionary_string(struct dictionary *dictionary, const char *text) {
    const struct dictionary_entry *entry = *text ? intern(dictionary, text) : NULL;
    return entry ? entry->index : 0;
}

uint64_t dictionary_function(struct dictionary *dictionary, const char *name) {
    struct dictionary_entry *entry = intern(dictionary, name);
    if (entry && entry->function_id == 0) {
        entry->function_id = ++dictionary->function_count;
    }
    return entry ? entry->function_id : 0;
}

void dictionary_finish(const struct dictionary *dictionary, Pprof__Profile *profile) {
    struct arena *arena = dictionary->arena;
    profile->n_string_table = HASH_COUNT(dictionary->entries) + 1;
    profile->string_table = ARENA_NEW(arena, ProtobufCBinaryData, profile->n_string_table);
    profile->n_function = dictionary->function_count;
    profile->function = ARENA_NEW(arena, Pprof__Function *, profile->n_function);
    Pprof__Function *functions = ARENA_NEW(arena, Pprof__Function, profile->n_function);
    if (arena->failed) {
        return;
    }
    profile->string_table[0].data = (uint8_t *)"";
    TABLE_FOR_EACH (const struct dictionary_entry, entry, dictionary->entries) {
        profile->string_table[entry->index] = entry->escaped;
        if (entry->function_id != 0) {
            Pprof__Function *function = &functions[entry->function_id - 1];
            pprof__function__init(function);
            function->id = entry->function_id;
            /* pprof demangles a name only if the two are the same. */
            function->name = function->system_name = entry->index;
            profile->function[entry->function_id - 1] = function;
        }
    }
}
