/* A clerk serves one call about drafts, in a process of its own. It has the caller's ids throughout, and
 * root's capabilities for the store and for mounting. What is in the workspace it leaves to its deputy. */
#pragma once

#include "daemon/common/message.h"
#include "daemon/common/site.h"
#include "daemon/drafts/deputy.h"

#define CLERK_NAME "sandboxd-clerk"

typedef struct ClerkParams {
        const char *session, *snapshot, *name;
        char *cwd;
        StringList paths;
        json_object *env;
        bool lines, force;
} ClerkParams;

typedef struct Clerk {
        json_object *order; /* the daemon's */
        Site site;
        Caller caller;
        ClerkParams params;
        int watched[2]; /* the daemon and the client */
        int all;        /* the caller's drafts */

        /* The draft that the call is about. */
        json_object *record;
        const char *id;
        int draft;
        int claim;              /* negative while its session runs; and then: */
        int warden, view, base; /* the connection to its warden, and what that has lent */
        json_object *lent;      /* with this message */

        json_object *result;
        FdList fds;
} Clerk;

/* main() of this program under the name CLERK_NAME. */
int clerk_main(void);

/* Finds out whether the draft's session runs, and borrows its view if so. See live.h for `hold`. */
int clerk_visit(Clerk *clerk, bool hold, Error *error);

/* operations.c: the methods. All but the first have their draft found and locked. */
int clerk_list(Clerk *clerk, Error *error);
int clerk_status(Clerk *clerk, Error *error);
int clerk_diff(Clerk *clerk, Error *error);
int clerk_apply(Clerk *clerk, Error *error);
int clerk_discard(Clerk *clerk, Error *error);
int clerk_snapshot(Clerk *clerk, Error *error);
int clerk_restore(Clerk *clerk, Error *error);
int clerk_fork(Clerk *clerk, Error *error);
int clerk_remove(Clerk *clerk, Error *error);
