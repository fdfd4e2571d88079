#include "target/epoll_sets.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EPOLL_LINK "anon_inode:[eventpoll]"
#define WORD_FIELD " data:"

descriptor_vector epoll_sets_find(pid_t pid) {
    descriptor_vector sets = {0};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        char link[sizeof EPOLL_LINK] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, EPOLL_LINK) == 0) {
            VECTOR_PUSH(sets, (int)strtol(entry->d_name, NULL, 10));
        }
    }
    if (descriptors) {
        closedir(descriptors);
    }
    return sets;
}

void epoll_sets_read(pid_t pid, const descriptor_vector *sets, kernel_word_vector *words) {
    FOR_EACH (set, *sets) {
        char line[256];
        snprintf(line, sizeof line, "/proc/%d/fdinfo/%d", pid, *set);
        FILE *entries = fopen(line, "re");
        while (entries && fgets(line, sizeof line, entries)) {
            const char *field = strstr(line, WORD_FIELD);
            if (field) {
                VECTOR_PUSH(*words, strtoull(field + strlen(WORD_FIELD), NULL, 16));
            }
        }
        if (entries) {
            fclose(entries);
        }
    }
}
