#include "support/file.h"

#include "support/error.h"
#include "support/progress.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE ((size_t)1 << 16)

static bool is_standard(const char *path) {
    return strcmp(path, "-") == 0;
}

const char *file_title(const char *path) {
    return is_standard(path) ? "standard input" : path;
}

bool file_read(const char *path, byte_vector *contents) {
    FILE *stream = is_standard(path) ? stdin : fopen(path, "rbe");
    if (!stream) {
        return FAIL("%s", strerror(errno));
    }
    while (!feof(stream) && !ferror(stream) && contents->count <= FILE_LARGEST) {
        VECTOR_RESERVE(*contents, READ_SIZE);
        contents->count += fread(contents->items + contents->count, 1, READ_SIZE, stream);
    }
    int error = ferror(stream) ? errno : 0;
    if (stream != stdin) {
        fclose(stream);
    }
    if (contents->count > FILE_LARGEST) {
        return FAIL("larger than the limit of %d MiB", FILE_LARGEST_MEBIBYTES);
    }
    return error == 0 || FAIL("%s", strerror(error));
}

static mode_t usual_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* The command may end in the middle of a draft, as when memory runs out. */
static _Thread_local const char *unfinished;

__attribute__((destructor)) static void remove_unfinished(void) {
    if (unfinished) {
        unlink(unfinished);
    }
}

static bool abandon(struct draft *draft, int error) {
    unfinished = NULL;
    free(draft->temporary);
    free(draft->path);
    return FAIL("%s: cannot write: %s", draft->title, strerror(error));
}

bool file_begin(struct draft *draft, const char *path) {
    progress_clear();
    /* Ignoring SIGXFSZ makes a file size limit an ordinary error, so we get to clean up. */
    signal(SIGXFSZ, SIG_IGN);
    *draft = (struct draft){.title = is_standard(path) ? "standard output" : path};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (is_standard(path) || (exists && !S_ISREG(status.st_mode))) {
        draft->stream = is_standard(path) ? stdout : fopen(path, "we");
        return draft->stream || abandon(draft, errno);
    }
    /* If the path is a symbolic link, replace the file that it leads to. */
    draft->path = exists ? realpath(path, NULL) : strdup(path);
    char *temporary;
    if (!draft->path || asprintf(&temporary, "%s.XXXXXX", draft->path) < 0) {
        return abandon(draft, errno);
    }
    draft->temporary = temporary;
    int descriptor = mkstemp(draft->temporary);
    if (descriptor < 0) {
        return abandon(draft, errno);
    }
    unfinished = draft->temporary;
    fchmod(descriptor, exists ? status.st_mode & 0777 : usual_mode());
    if (!(draft->stream = fdopen(descriptor, "w"))) {
        memory_exhausted();
    }
    return true;
}

bool file_finish(struct draft *draft) {
    bool whole = fflush(draft->stream) == 0 && !ferror(draft->stream);
    int error = whole ? 0 : errno ? errno : EIO;
    if (draft->stream != stdout && fclose(draft->stream) != 0 && error == 0) {
        error = errno;
    }
    if (draft->temporary && error == 0 && rename(draft->temporary, draft->path) != 0) {
        error = errno;
    }
    if (error != 0) {
        if (draft->temporary) {
            unlink(draft->temporary);
        }
        return abandon(draft, error);
    }
    unfinished = NULL;
    free(draft->temporary);
    free(draft->path);
    return true;
}

bool file_write(const char *path, const byte_vector *contents) {
    struct draft draft;
    if (!file_begin(&draft, path)) {
        return false;
    }
    fwrite(contents->items, 1, contents->count, draft.stream);
    return file_finish(&draft);
}
