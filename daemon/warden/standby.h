/* The process for a command, which the keeper forks and which then waits on a link of its own to be told what
 * to run. Where a command is expected, one is forked ahead. Until it is told, it is shielded as the keeper
 * is.
 */
#pragma once

#include "proto/json.h"

typedef struct Warden Warden;

typedef struct Standby {
        int link;       /* negative if there is none; closing it ends the process */
        int64_t serial; /* what the keeper's reports call it: MAIN_JOB, or a number that is used once */
} Standby;

/* Forks one ahead for a rehearsal's command, or for a lasting session's next. Failing costs only time. */
void standby_prepare_main(Warden *warden);
void standby_prepare_exec(Warden *warden);

/* The one that was forked ahead, or else a new one. With `tty`, always a new one, which has such a pty. */
int standby_take(Warden *warden, bool for_main, json_object *tty, Standby *ret, Error *error);
