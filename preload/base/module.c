#include "base/module.h"

#include "base/hash.h"

#include <string.h>

bool module_find_build_id(struct module_build *build, const void *notes, size_t size,
                          uint64_t alignment) {
    const char *bytes = notes;
    size_t padding = alignment == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        Elf64_Nhdr note;
        memcpy(&note, bytes + at, sizeof note);
        size_t name = at + sizeof note;
        size_t content = (name + note.n_namesz + padding) & ~padding;
        if (content + note.n_descsz > size) {
            break;
        }
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 && note.n_descsz > 0 &&
            note.n_descsz <= MODULE_MAX_BUILD_ID) {
            build->id_size = note.n_descsz;
            memcpy(build->id, bytes + content, note.n_descsz);
            return true;
        }
        at = (content + note.n_descsz + padding) & ~padding;
    }
    return false;
}

uint64_t module_fingerprint(const Elf64_Phdr *headers, size_t header_count, const void *frame_table,
                            size_t frame_table_size) {
    uint64_t hash = hash_bytes(0, headers, header_count * sizeof *headers);
    return hash_bytes(hash, frame_table, frame_table_size);
}

bool module_same_build(const struct module_build *one, const struct module_build *other) {
    return one->fingerprint == other->fingerprint && one->id_size == other->id_size &&
           memcmp(one->id, other->id, one->id_size) == 0;
}
