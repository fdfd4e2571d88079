#include "supervise/launch.h"

#include "base/text.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/temp.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct traits {
    bool is_static, calls_jemalloc;
};

/* Searches PATH for the program as execvp would. */
static const char *find_program(const char *name) {
    const char *rest = getenv("PATH");
    rest = rest ? rest : "/bin:/usr/bin";
    while (!strchr(name, '/') && *rest) {
        size_t length = strcspn(rest, ":");
        const char *path =
            temp_format("%.*s%s%s", (int)length, rest, length > 0 ? "/" : "./", name);
        if (access(path, X_OK) == 0) {
            return path;
        }
        rest += length + (rest[length] != '\0');
    }
    return name;
}

static bool imports_jemalloc(Elf *elf, Elf_Scn *section, const GElf_Shdr *header) {
    static const char *const names[] = {"mallocx", "rallocx", "xallocx", "dallocx", "sdallocx"};
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        /* A weak symbol only probes for jemalloc, and libheapprof-jemalloc.so would fool that
         * probe. */
        const char *name =
            symbol.st_shndx == SHN_UNDEF && GELF_ST_BIND(symbol.st_info) == STB_GLOBAL
                ? elf_strptr(elf, header->sh_link, symbol.st_name)
                : NULL;
        for (size_t j = 0; name && j < COUNT_OF(names); j++) {
            if (strcmp(name, names[j]) == 0) {
                return true;
            }
        }
    }
    return false;
}

/* If the program is linked with jemalloc, its libraries or a probe may call jemalloc by name
 * too. */
static bool needs_jemalloc(Elf *elf, Elf_Scn *section, const GElf_Shdr *header) {
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, header->sh_link, entry.d_un.d_val) : NULL;
        if (name && text_after_prefix(name, "libjemalloc")) {
            return true;
        }
    }
    return false;
}

static struct traits inspect(const char *path) {
    struct traits traits = {0};
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = descriptor >= 0 ? elf_begin(descriptor, ELF_C_READ, NULL) : NULL;
    if (elf && elf_kind(elf) == ELF_K_ELF) {
        traits.is_static = !text_after_prefix(text_base_name(path), "ld-linux");
        GElf_Phdr segment;
        for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
            traits.is_static &= segment.p_type != PT_INTERP;
        }
        GElf_Shdr header;
        for (Elf_Scn *section = NULL;
             (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
            traits.calls_jemalloc |=
                (header.sh_type == SHT_DYNSYM && imports_jemalloc(elf, section, &header)) ||
                (header.sh_type == SHT_DYNAMIC && needs_jemalloc(elf, section, &header));
        }
    }
    elf_end(elf);
    if (descriptor >= 0) {
        close(descriptor);
    }
    return traits;
}

static bool changes_identity(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
            ((status.st_mode & S_ISGID) && status.st_gid != getgid()));
}

/* Looks for the library beside the command, as in the build tree, or in the lib folder of its
 * prefix. `make install` leaves links in lib/heapprof if it has put the library elsewhere. */
const char *launch_find_library(const char *name) {
    static const char *const directories[] = {"", "../lib/heapprof/", "../lib/"};
    char own[PATH_MAX] = "";
    char found[PATH_MAX];
    int length =
        readlink("/proc/self/exe", own, sizeof own - 1) > 0 ? text_directory_length(own) : 0;
    for (size_t i = 0; length > 0 && i < COUNT_OF(directories); i++) {
        if (realpath(temp_format("%.*s%s%s", length, own, directories[i], name), found)) {
            return temp_copy(found);
        }
    }
    error_record("cannot find %s in %.*s or in ../lib from there. Install the two together.", name,
                 length, own);
    return NULL;
}

const char *launch_preload_for(const char *program) {
    const char *path = find_program(program);
    struct traits traits = inspect(path);
    if (traits.is_static) {
        error_warn("%s cannot be profiled: it is linked statically, so it loads no libraries. "
                   "Link it dynamically.",
                   path);
    } else if (changes_identity(path)) {
        error_warn("%s cannot be profiled: it is setuid or setgid, "
                   "so the loader ignores LD_PRELOAD. Run a copy without that bit.",
                   path);
    }
    const char *before = temp_copy(getenv("LD_PRELOAD"));
    bool over_jemalloc = traits.calls_jemalloc || strstr(before, "libjemalloc");
    const char *preload =
        launch_find_library(over_jemalloc ? "libheapprof-jemalloc.so" : "libheapprof.so");
    if (preload && strpbrk(preload, ": ")) {
        error_record("LD_PRELOAD cannot name %s: the path has a space or a colon. Move it.",
                     preload);
        return NULL;
    }
    for (size_t length; preload && (length = strcspn(before += strspn(before, ": "), ": ")) > 0;
         before += length) {
        const char *other = temp_copy_bytes(before, length);
        /* Two copies of the library would count everything twice. */
        preload = text_after_prefix(text_base_name(other), "libheapprof")
                      ? preload
                      : temp_format("%s:%s", preload, other);
    }
    return preload;
}
