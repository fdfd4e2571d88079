/* One leaked SQLite statement holds blocks from two calls. Link with -rdynamic. */
#include "fake_clock.h"
#include "scenario.h"

#include <sqlite3.h>

SITE void find_customer(sqlite3 *database) {
    sqlite3_stmt *statement;
    CHECK(sqlite3_prepare_v2(database, "select randomblob(3000)", -1, &statement, NULL) == 0);
    CHECK(sqlite3_step(statement) == SQLITE_ROW);
}

SCENARIO(statements) {
    sqlite3 *database;
    CHECK(sqlite3_open(":memory:", &database) == SQLITE_OK);
    for (; elapsed < 10 * SECOND; elapsed += 50 * MILLISECOND) {
        find_customer(database);
    }
}
