/* Leaks of objects that real libraries make, and of blocks in the libraries' callbacks. */
#include "scenario.h"

#include <openssl/x509.h>
#include <sqlite3.h>

SITE void open_database(void) {
    sqlite3 *database;
    CHECK(sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK);
}

SITE void make_certificate(void) {
    CHECK(X509_new());
}

SITE int keep_row(void *context, int count, char **values, char **names) {
    (void)context, (void)count, (void)values, (void)names;
    return malloc(1000) == NULL;
}

/* Prints the bytes that SQLite itself counts. */
SCENARIO(databases) {
    for (int i = 0; i < 50; i++) {
        open_database();
    }
    printf("%lld\n", sqlite3_memory_used());
}

SCENARIO(certificates) {
    X509_free(X509_new());
    for (int i = 0; i < 200; i++) {
        make_certificate();
    }
}

SCENARIO(callbacks) {
    sqlite3 *database;
    CHECK(sqlite3_open(":memory:", &database) == SQLITE_OK);
    CHECK(sqlite3_exec(database, "values (1), (2), (3)", keep_row, NULL, NULL) == SQLITE_OK);
    sqlite3_close(database);
}
