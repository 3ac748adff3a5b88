/* A back end's runtime, as a child of the bridge. */
#pragma once

#include "daemon/backends/backend.h"

typedef struct Runtime {
        pid_t pid;
        int channel;
        int output;     /* its standard output and error; negative after their end */
        char said[600]; /* the last of that */
} Runtime;

int runtime_start(const Sandbox *sandbox, Runtime *ret, Error *error);

/* Reads on from `output`. */
void runtime_listen(Runtime *runtime);

/* Ends it, and words the error: `what` happened, or with NULL, it has closed the channel. */
int runtime_fail(Runtime *runtime, const char *what, Error *error);
