/* Where drafts are kept: STATE/users/UID/drafts, which only root can enter.
 *
 *   ID/                    locked (flock) by whoever works on the draft
 *   ID/draft.json          its session, workspace and policy
 *   ID/size.json           what it took when it was last measured
 *   ID/work/               the overlay's; locked for as long as its session has it mounted
 *   ID/live                its warden's socket (live.h)
 *   ID/current/            a state: files/, the layer; and ledger (ledger.h). Absent once it is emptied
 *   ID/current/empty/      in any state that has been mounted: see view.c
 *   ID/snapshots/NAME/     a state, with snapshot.json
 *   .NAME                  anywhere: is being made or removed
 *
 * A state is never half there: it is made under a dotted name and renamed. Every record has a `version`. */
#pragma once

#include "daemon/drafts/layer.h"
#include "daemon/sandbox/identity.h"

#define STORE_VERSION 1
#define CURRENT "current"

/* For the store, and for the overlay that writes a layer. The workspace is never read with these. */
#define STORE_CAPABILITIES \
        (CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_DAC_READ_SEARCH) | \
         CAPABILITY(CAP_FOWNER) | CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_MKNOD))

/* -EPROTONOSUPPORT for one of another version. */
int record_read(int folder, const char *path, json_object **ret);
/* Adds the version, and replaces the file in one step. */
int record_write(int folder, const char *name, json_object *record);

/* The records of the drafts in `all`, or of a draft's snapshots, oldest first. One that cannot be read has
 * only its id or name, and `unreadable`. If `id` is a draft's, only that one is listed. */
json_object *store_list(int all, const char *id);
json_object *store_list_snapshots(int draft);

/* Makes, opens and locks the folder in which a draft is put together; and gives it its record and its name.
 */
int store_stage(int all, const char *id);
int store_publish(int all, const char *id, json_object *record);
/* Takes a folder away in one step, and then removes it. */
int store_remove(int parent, const char *name);

/* Opens a draft and locks it. -ENOENT if it was removed meanwhile. */
int store_lock(int all, const char *id, bool wait);
/* Locks the draft's work folder. -EWOULDBLOCK, unless told to wait, if its session has it. */
int store_claim(int draft, bool wait);

/* Makes an empty current state, unless there is one. `workspace` is the folder that it will lie over. */
int state_ensure(int draft, int workspace);
/* Opens a state's layer, and adds what it holds to `layer`. */
int state_list(int parent, const char *name, Layer *layer);
/* Makes or replaces the state `name` in `parent`; `layer` lists the source's. `record`, a snapshot's, may be
 * NULL; it gains the size. */
int state_copy(int source, const Layer *layer, int parent, const char *name, json_object *record);

/* Measures a draft, and notes the result. A layer that cannot be measured counts as too large,
 * unless only a shortage is to blame: then it has no size until the next sweep. */
uint64_t store_measure(int draft);
/* The same, for whoever has just listed its current layer, or one of which that is a copy. */
uint64_t store_measure_listed(int draft, const Layer *current);
/* What all of a user's drafts took when they were last measured; and the refusal if that is too much. */
uint64_t store_usage(int all);
int store_check_quota(int all, uint64_t more, uint64_t quota, Error *error);
