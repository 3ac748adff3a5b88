/* What a draft knows of the host's files, so that it can tell when the host has changed one. A file of JSON
 * lines that only grows: first {"version", "since"}, then {"path", "host", "draft"}, of which a path's last
 * counts. A path with no line is taken as known if the host has not touched it after `since`. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "proto/value.h"

typedef struct Ledger {
        FILE *file;
        int64_t since; /* nanoseconds since the epoch */
        json_object *paths;
        json_object *
                applied; /* the change times that `apply` has left on folders, from lines {"applied", "at"} */
} Ledger;

int64_t realtime_ns(void);

/* These take the folder of a state, and do not read what the ledger holds. */
int ledger_create(int state);
int ledger_copy(int from, int to);
int ledger_open(int state);
uint64_t ledger_bytes(int state);

/* Takes the descriptor over. */
int ledger_load(int fd, Ledger *ret);
int ledger_flush(Ledger *ledger);
void ledger_done(Ledger *ledger);

typedef enum Standing {
        STANDING_CHANGE,   /* the draft has changed it, and the host has not */
        STANDING_CONFLICT, /* both have */
        STANDING_SETTLED,  /* only the host has, since the two were last alike */
} Standing;

/* For a path at which the two differ; and for one at which they do not. A mode of 0 stands for no file. */
Standing ledger_judge(Ledger *ledger, const char *path, const struct stat *host, const struct stat *draft);
void ledger_settle(Ledger *ledger, const char *path, const struct stat *host, const struct stat *draft);

bool ledger_knows(const Ledger *ledger, const char *path);
/* Notes that the host had a file at `path`. */
void ledger_note_lost(Ledger *ledger, const char *path, const struct stat *draft);

/* Whether the host has changed the names in a folder since the draft began. */
bool ledger_predates(const Ledger *ledger, const char *folder, const struct stat *host);
/* Notes that only `apply` has. */
void ledger_note_applied(Ledger *ledger, const char *folder, const struct stat *host);

/* Whether nothing has happened to a file between two looks at it. */
bool status_unchanged(const struct stat *before, const struct stat *now);
