/* A small service that is large and grows, though its live heap is small and flat.
 * docs/walkthrough.md finds and mends both causes. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Without this, the compiler would inline all of so small a program into main. */
#define SEPARATE __attribute__((noinline))
#define DOCUMENTS 4000
#define DOCUMENT_SIZE 30000
#define TITLE_SIZE 400

static char *titles[DOCUMENTS];
static long matches;
static sem_t answered;

static SEPARATE char *read_document(int number) {
    char *text = malloc(DOCUMENT_SIZE);
    if (!text) {
        abort();
    }
    return memset(text, 'a' + number % 26, DOCUMENT_SIZE);
}

static SEPARATE void keep_title(int number, const char *text) {
    titles[number] = strndup(text, TITLE_SIZE);
}

static SEPARATE void build_index(void) {
    static char *texts[DOCUMENTS];
    for (int number = 0; number < DOCUMENTS; number++) {
        texts[number] = read_document(number);
        keep_title(number, texts[number]);
    }
    for (int number = 0; number < DOCUMENTS; number++) {
        free(texts[number]);
    }
}

static void *search(void *unused) {
    for (int number = 0; number < DOCUMENTS; number++) {
        matches += titles[number][0] == 'q';
    }
    sem_post(&answered);
    return unused;
}

static SEPARATE void handle_query(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, search, NULL) != 0) {
        abort();
    }
    sem_wait(&answered);
}

int main(void) {
    sem_init(&answered, 0, 0);
    build_index();
    for (int query = 0; query < 30000; query++) {
        handle_query();
        usleep(500);
        if (query == 3000) {
            puts("ready");
            fflush(stdout);
        }
    }
    return matches == 0;
}
