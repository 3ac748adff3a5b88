/* Temporary folders for tests. */
#pragma once

#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>

/* For a file that defines set_up() and tear_down(). */
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* Returns its real path, for folder_remove(). */
static inline char *folder_new(void) {
        char name[] = "/tmp/sandboxd-unit.XXXXXX";

        return must(realpath(must(mkdtemp(name)), NULL));
}

static inline int remove_entry(const char *path, _unused_ const struct stat *status, _unused_ int type,
                               _unused_ struct FTW *position) {
        return remove(path);
}

/* Removes all that it holds too, and frees the path. */
static inline int folder_remove(char *path) {
        int r = nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);

        free(path);
        return r;
}
