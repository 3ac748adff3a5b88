/* What the deputy does: compares, reports, applies and reverts. */
#include <fcntl.h>
#include <unistd.h>

#include "daemon/drafts/deputy.h"
#include "daemon/drafts/ledger.h"
#include "daemon/drafts/owner.h"
#include "daemon/drafts/patch.h"
#include "daemon/drafts/transfer.h"
#include "proto/file.h"
#include "proto/resolve.h"

/* The daemon reads a result on its loop. */
#define LISTED_BYTES_MAX MIB
#define LISTED_ENTRY_BYTES 100

typedef struct Work {
        const Brief *brief;
        char *workspace, *reserved;
        Vet vet;
        Ledger ledger;
        Changes changes;
        size_t listed; /* bytes */
} Work;

static void work_done(Work *work) {
        changes_done(&work->changes);
        ledger_done(&work->ledger);
        vet_done(&work->vet);
        free(work->workspace);
        free(work->reserved);
}

static int find_changes(Work *work, int old, int new, Error *error) {
        _cleanup_free_ char *fault = NULL;

        changes_done(&work->changes);
        work->changes = (Changes){ old, new, work->reserved };

        int r = AS_OWNER(changes_find(&work->changes, &work->brief->layer, &fault));
        return r < 0 ? error_errno(error, r, "cannot compare %.500s with the draft", fault) : 0;
}

static void judge(Work *work, Pair *pair) {
        if (!pair->differs) {
                ledger_settle(&work->ledger, pair->path, &pair->old, &pair->new);
                return;
        }

        Standing standing = ledger_judge(&work->ledger, pair->path, &pair->old, &pair->new);
        pair->selected = standing != STANDING_SETTLED;
        if (standing == STANDING_CONFLICT && !work->brief->force)
                pair_obstruct(pair, OBSTACLE_CONFLICT, xstrdup("it has changed on the host meanwhile"));
        if (work->vet.rules)
                (void) vet_name(&work->vet, pair);
}

/* Whether the host has changed the folder at `path`, or if it has none there, the nearest above. */
static bool is_stirred(const Work *work, const char *path) {
        _cleanup_free_ char *above = xstrdup(path);
        struct stat host;

        for (const char *folder = above; path_examine(work->brief->host, folder, &host) >= 0;) {
                char *slash = strrchr(above, '/');

                if (S_ISDIR(host.st_mode) || streq(folder, "."))
                        return ledger_predates(&work->ledger, folder, &host);
                if (slash)
                        *slash = '\0';
                else
                        folder = ".";
        }
        return true;
}

static bool may_have_removed(const Work *work, const char *path) {
        struct stat host;

        return path_examine(work->brief->host, path, &host) >= 0 && host.st_mode == 0 &&
               is_stirred(work, path);
}

/* Whether the host's file may live on in the draft under another name. */
static bool may_have_moved(const Pair *pair) {
        return S_ISREG(pair->old.st_mode) &&
               (!pair->same_content || pair->new.st_nlink > 1 ||
                memcmp(&pair->old.st_mtim, &pair->new.st_mtim, sizeof(struct timespec)) != 0);
}

/* The keys of such files. Only those are read whose likeness is in `wanted`. */
static json_object *find_origins(const Changes *changes, json_object *wanted) {
        json_object *origins = json_new_object();

        FOREACH_LIST(pair, changes) {
                _cleanup_free_ char *likeness = may_have_moved(pair) ? likeness_key(&pair->old) : NULL,
                                    *key = NULL;

                if (likeness && json_get(wanted, likeness) &&
                    AS_OWNER(sameness_key(changes->old, pair->path, &key)) >= 0)
                        json_set_bool(origins, key, true);
        }
        return origins;
}

/* A copy under a name that the host lacks: either the draft has moved it, or the host has removed the
 * original. In doubt it is the latter, which makes a conflict. */
static void note_lost_originals(Work *work) {
        _cleanup_json_ json_object *wanted = json_new_object();
        Layer doubtful = {}; /* it borrows the paths */

        FOREACH_LIST(entry, &work->brief->layer)
                if (entry->copied && !ledger_knows(&work->ledger, entry->path) &&
                    may_have_removed(work, entry->path)) {
                        _cleanup_free_ char *likeness = likeness_key(&entry->status);

                        json_set_bool(wanted, likeness, true);
                        LIST_APPEND(&doubtful) = *entry;
                }

        _cleanup_json_ json_object *origins = find_origins(&work->changes, wanted);
        FOREACH_LIST(entry, &doubtful) {
                _cleanup_free_ char *key = NULL;

                if (AS_OWNER(sameness_key(work->changes.new, entry->path, &key)) < 0 ||
                    !json_get(origins, key))
                        ledger_note_lost(&work->ledger, entry->path, &entry->status);
        }
        free(doubtful.items);
}

/* Selects every change. The ledger is on disk before anything is applied. */
static int survey(Work *work, Error *error) {
        int r = find_changes(work, work->brief->host, work->brief->view, error);
        if (r < 0)
                return r;
        note_lost_originals(work);
        FOREACH_LIST(pair, &work->changes)
                judge(work, pair);
        r = ledger_flush(&work->ledger);
        return r < 0 ? error_errno(error, r, "cannot write the draft's ledger") : 0;
}

static int64_t count_selected(const Work *work) {
        int64_t count = 0;

        FOREACH_LIST(pair, &work->changes)
                count += pair->selected;
        return count;
}

/* By its text alone, as the path may exist only in the draft. */
static char *normalize(const char *base, const char *path) {
        _cleanup_free_ char *copy = xstrdup(path);
        char *result = xstrdup(*path == '/' ? "/" : base);

        for (char *rest = copy, *name; (name = strsep(&rest, "/"));)
                if (*name && !streq(name, "."))
                        free(TAKE(result, streq(name, "..") ? path_parent(result) : path_join(result, name)));
        return result;
}

static int resolve_wanted(const Work *work, StringList *wanted, Error *error) {
        const char *cwd = work->brief->cwd;

        FOREACH_LIST(path, work->brief->paths) {
                _cleanup_free_ char *full =
                        normalize(cwd && path_beneath(cwd, work->workspace) ? cwd : work->workspace, *path);
                const char *rest = **path ? path_beneath(full, work->workspace) : NULL;
                bool known = false;
                struct stat status;

                if (!rest)
                        return error_set(error, ERROR_INVALID,
                                         "'%.400s' is not in the draft's workspace, %.400s", *path,
                                         work->workspace);
                rest = *rest ? rest : ".";
                FOREACH_LIST(pair, &work->changes)
                        known = known || path_within(pair->path, rest);
                /* An emptied draft cannot tell a slip from a deletion that it has applied. */
                if (!known && work->changes.count > 1 &&
                    path_examine(work->brief->host, rest, &status) >= 0 && status.st_mode == 0)
                        return error_set(error, ERROR_NOT_FOUND,
                                         "neither the draft nor the workspace has '%.500s'", *path);
                strings_add(wanted, rest);
        }
        return 0;
}

/* A path brings along the new folders that lead to it. */
static int narrow(Work *work, Error *error) {
        _cleanup_strings_ StringList wanted = {};

        int r = resolve_wanted(work, &wanted, error);
        if (r < 0 || wanted.count == 0)
                return r;
        FOREACH_LIST(pair, &work->changes) {
                bool new_folder = S_ISDIR(pair->new.st_mode) && !S_ISDIR(pair->old.st_mode), asked = false;

                FOREACH_LIST(path, &wanted)
                        asked = asked || path_within(pair->path, *path) ||
                                (new_folder && path_within(*path, pair->path));
                pair->selected = pair->selected && asked;
        }
        return 0;
}

static const char *action_of(const Pair *pair) {
        return pair->old.st_mode == 0 ? "added" : pair->new.st_mode == 0 ? "deleted" : "modified";
}

static const char *type_of(const Pair *pair) {
        mode_t mode = pair->new.st_mode ?: pair->old.st_mode;

        return S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "link" : S_ISREG(mode) ? "file" : "special";
}

static void count(json_object *totals, const char *key, int64_t more) {
        json_set_int(totals, key, json_get_int(totals, key, 0) + more);
}

static void begin_report(json_object *result, const char *const *keys) {
        json_set(result, "changes", json_new_array());
        for (json_set_int(result, "unlisted", 0); *keys; keys++)
                json_set_int(result, *keys, 0);
}

/* Returns the entry, or NULL if the list is full. */
static json_object *list_pair(Work *work, const Pair *pair, const Pair *as_found, json_object *result) {
        static const char *const obstacles[] = { NULL, "conflict", "protected", "failed" };

        work->listed += strlen(pair->path) + strlen(pair->reason ?: "") + LISTED_ENTRY_BYTES;
        if (work->listed > LISTED_BYTES_MAX) {
                count(result, "unlisted", 1);
                return NULL;
        }

        json_object *entry = json_new_object();
        json_set_bytes(entry, "path", pair->path);
        json_set_text(entry, "action", action_of(as_found));
        json_set_text(entry, "type", type_of(as_found));
        if (pair->obstacle != OBSTACLE_NONE) {
                json_set_text(entry, "obstacle", obstacles[pair->obstacle]);
                json_set_text(entry, "reason", pair->reason);
        }
        json_append(json_get(result, "changes"), entry);
        return entry;
}

/* A folder that comes or goes with its content is not worth a word. */
static bool is_implied(const Changes *changes, const Pair *pair) {
        mode_t mode = pair->new.st_mode ?: pair->old.st_mode;

        return S_ISDIR(mode) && !(pair->old.st_mode && pair->new.st_mode) &&
               pair->obstacle == OBSTACLE_NONE && pair + 1 < changes->items + changes->count &&
               pair[1].selected && path_within(pair[1].path, pair->path);
}

static void report_pair(Work *work, Pair *pair, FILE *patch, json_object *result) {
        bool covered = patch_covers(pair) && !vet_hides(&work->vet, pair), read = patch || work->brief->lines;
        Tally tally = {};

        int r = covered && read ? AS_OWNER(patch_write(&work->changes, pair, patch, &tally)) : 0;
        if (r < 0) {
                pair_obstruct(pair, OBSTACLE_FAILED, xasprintf("it cannot be read: %s", strerror(-r)));
                covered = false;
        }
        count(result, action_of(pair), 1);
        count(result, "obstacles", pair->obstacle != OBSTACLE_NONE);
        count(result, "not_in_patch", !covered);

        json_object *entry = list_pair(work, pair, pair, result);
        if (read) {
                count(result, "insertions", tally.insertions);
                count(result, "deletions", tally.deletions);
        }
        if (read && entry) {
                json_set_int(entry, "insertions", tally.insertions);
                json_set_int(entry, "deletions", tally.deletions);
                json_set_bool(entry, "binary", tally.binary);
        }
}

static int report_status(Work *work, json_object *result, Error *error) {
        FILE *patch = work->brief->patch < 0 ? NULL : must(fdopen(work->brief->patch, "w"));

        int r = survey(work, error) ?: narrow(work, error);
        begin_report(result,
                     (const char *[]){ "added", "modified", "deleted", "obstacles", "not_in_patch", NULL });
        FOREACH_LIST(pair, &work->changes)
                if (r >= 0 && pair->selected && !is_implied(&work->changes, pair))
                        report_pair(work, pair, patch, result);
        if (patch && (ferror(patch) | fclose(patch)) && r >= 0)
                return error_errno(error, errno, "cannot write the patch");
        return r;
}

/* Returns how many of the selected pairs are done. */
static int64_t carry_out(Work *work, const Vet *vet, json_object *result) {
        Changes *changes = &work->changes;
        _cleanup_free_ Pair *found = must(calloc(changes->count + 1, sizeof(Pair)));
        int64_t done = 0;

        for (size_t i = 0; i < changes->count; i++) {
                found[i] = changes->items[i];
                found[i].done = is_implied(changes, &changes->items[i]);
        }
        transfer_changes(changes, vet);
        begin_report(result, (const char *[]){ "applied", "refused", NULL });
        for (size_t i = 0; i < changes->count; i++) {
                const Pair *pair = &changes->items[i];

                done += pair->done;
                count(result, "applied", pair->done && !found[i].done);
                if (pair->selected && !pair->done) {
                        count(result, "refused", 1);
                        list_pair(work, pair, &found[i], result);
                }
        }
        return done;
}

/* The draft's copy goes next, so the host's must outlive a power cut. */
static int flush_host(const Work *work, Error *error) {
        _cleanup_close_ int host = AS_OWNER(beneath_open(work->brief->host, ".", O_RDONLY | O_DIRECTORY));

        int r = host < 0 ? host : negative_errno(syncfs(host));
        return r < 0 ? error_errno(error, r, "cannot write the workspace to its disk") : 0;
}

static int apply(Work *work, json_object *result, Error *error) {
        const Brief *brief = work->brief;
        _cleanup_free_ char *fault = NULL;

        int r = transfer_detach(brief->view, &brief->layer, work->reserved, &fault);
        if (r < 0)
                return error_errno(error, r, "cannot copy the renamed folder %.500s into the draft", fault);
        if ((r = survey(work, error)) < 0)
                return r;

        int64_t all = count_selected(work);
        if ((r = narrow(work, error)) < 0)
                return r;

        /* In the other folders a running session may still see, and later copy, what the host has removed. */
        _cleanup_strings_ StringList calm = {};
        FOREACH_LIST(pair, &work->changes)
                if (S_ISDIR(pair->new.st_mode) && !is_stirred(work, pair->path))
                        strings_add(&calm, pair->path);

        bool whole = carry_out(work, &work->vet, result) == all;
        json_set_bool(result, "complete", whole);
        /* What is gone from both trees may be in no later survey. */
        FOREACH_LIST(pair, &work->changes)
                if (pair->done && pair->new.st_mode == 0)
                        ledger_settle(&work->ledger, pair->path, &pair->old, &pair->new);
        FOREACH_LIST(folder, &calm) {
                struct stat host;

                if (path_examine(brief->host, *folder, &host) >= 0)
                        ledger_note_applied(&work->ledger, *folder, &host);
        }
        if (whole && brief->emptied)
                return work->changes.count > 1 ? flush_host(work, error) : 0;
        return survey(work, error);
}

static int revert(Work *work, json_object *result, Error *error) {
        int r = find_changes(work, work->brief->view, work->brief->model, error);
        if (r < 0)
                return r;
        FOREACH_LIST(pair, &work->changes)
                pair->selected = pair->differs;
        carry_out(work, NULL, result);
        FOREACH_LIST(pair, &work->changes)
                if (pair->obstacle != OBSTACLE_NONE)
                        return error_set(error, ERROR_CONFLICT,
                                         "cannot put %.500s back: %s; stop the session and try again",
                                         pair->path, pair->reason);
        return survey(work, error);
}

int errand_run(const Brief *brief, json_object *result, Error *error) {
        _cleanup_(work_done) Work work = {
                .brief = brief,
                .workspace = json_to_bytes(json_get(brief->record, "workspace")),
                .reserved = xasprintf(".sandboxd-applying-%s", json_get_string(brief->record, "session")),
        };

        int r = ledger_load(brief->ledger, &work.ledger);
        if (r < 0)
                return error_errno(error, r, "cannot read the draft's ledger");
        if (brief->errand == ERRAND_REVERT)
                return revert(&work, result, error);
        r = vet_begin(brief->record, brief->ceiling, &work.vet, error);
        if (r < 0)
                return r;
        return brief->errand == ERRAND_APPLY ? apply(&work, result, error)
                                             : report_status(&work, result, error);
}
