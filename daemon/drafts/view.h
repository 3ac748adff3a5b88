/* A draft's view: its layer over the real workspace. */
#pragma once

#include "proto/error.h"

/* Opens the real workspace with the rights of the calling process. `path` has no link in it. */
int view_open_workspace(const char *path, Error *error);

/* Returns a detached mount of the state's layer over `workspace`. It is read-only if `work` is negative.
 * The process must have borrowed the caller's ids, have STORE_CAPABILITIES in effect, and have opened the
 * descriptors in a mount namespace of its own. `ret_base` may be NULL. */
int view_mount(int workspace, int state, int work, int *ret_base, Error *error);

/* A view's base remembers which names the workspace lacks, and the view records no deletion for those. So it
 * must look again once `apply` has made them. */
int view_refresh(int base);
