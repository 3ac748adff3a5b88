/* The draft.* methods and session.remove, as far as they concern the store. */
#include <fcntl.h>
#include <unistd.h>

#include "daemon/common/logfile.h"
#include "daemon/drafts/clerk.h"
#include "daemon/drafts/ledger.h"
#include "daemon/drafts/live.h"
#include "daemon/drafts/store.h"
#include "daemon/drafts/view.h"
#include "proto/file.h"

#define SNAPSHOT_NAME_MAX 64
#define SNAPSHOT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static bool is_running(const Clerk *clerk) {
        return clerk->claim < 0;
}

static int store_error(const Clerk *clerk, int code, const char *what, Error *error) {
        return code >= 0 ? 0 : error_errno(error, code, "cannot %s draft %s", what, clerk->id);
}

static void copy_members(json_object *from, json_object *to, const char *const *keys) {
        for (; *keys; keys++)
                json_set(to, *keys, json_object_get(json_get(from, *keys)));
}

static json_object *describe(int draft, json_object *record) {
        _cleanup_json_ json_object *size = NULL;
        _cleanup_close_ int claim = store_claim(draft, false);
        uint64_t bytes = store_measure(draft);
        json_object *snapshots = NULL, *entry = NULL;

        if (claim >= 0 && record_read(draft, "size.json", &size) >= 0 && json_get_bool(size, "empty") &&
            !json_get(record, "unreadable"))
                return NULL;
        entry = json_new_object();
        snapshots = store_list_snapshots(draft);
        for (size_t i = 0; i < json_length(snapshots); i++) {
                json_object_object_del(json_object_array_get_idx(snapshots, i), "born");
                json_object_object_del(json_object_array_get_idx(snapshots, i), "version");
        }
        copy_members(record, entry, (const char *[]){ "session", "name", "workspace", "created", NULL });
        json_set_bool(entry, "running", claim < 0);
        json_set_int(entry, "size", (int64_t) bytes);
        json_set(entry, "snapshots", snapshots);
        return entry;
}

int clerk_list(Clerk *clerk, _unused_ Error *error) {
        _cleanup_json_ json_object *records = store_list(clerk->all, NULL);
        json_object *list = json_new_array();

        for (size_t i = 0; i < json_length(records); i++) {
                json_object *record = json_object_array_get_idx(records, i);
                _cleanup_close_ int draft = store_lock(clerk->all, json_get_string(record, "session"), true);
                json_object *entry = draft < 0 ? NULL : describe(draft, record);

                if (entry)
                        json_append(list, entry);
        }
        json_set(clerk->result, "drafts", list);
        return 0;
}

static void brief_done(Brief *brief) {
        layer_done(&brief->layer);
        closep(&brief->host);
        closep(&brief->view);
        closep(&brief->ledger);
        closep(&brief->model);
        closep(&brief->patch);
}

static Brief brief_new(const Clerk *clerk, Errand errand) {
        return (Brief){ .errand = errand,
                        .record = clerk->record,
                        .ceiling = json_get(clerk->order, "ceiling"),
                        .host = -EBADF,
                        .view = -EBADF,
                        .ledger = -EBADF,
                        .model = -EBADF,
                        .patch = -EBADF,
                        .cwd = clerk->params.cwd,
                        .paths = &clerk->params.paths,
                        .lines = clerk->params.lines,
                        .force = errand == ERRAND_APPLY && clerk->params.force,
                        .emptied = !is_running(clerk) };
}

static int open_host(const Clerk *clerk, Error *error) {
        _cleanup_free_ char *workspace = json_to_bytes(json_get(clerk->record, "workspace"));

        int r = identity_use(0, error);
        _cleanup_close_ int host = r < 0 ? r : view_open_workspace(workspace ?: "", error);
        return identity_use(STORE_CAPABILITIES, error) ?: TAKE_FD(host);
}

static int open_current(const Clerk *clerk, int host, Error *error) {
        int r = state_ensure(clerk->draft, host);

        if (r >= 0)
                r = beneath_open(clerk->draft, CURRENT, O_PATH | O_DIRECTORY);
        return r < 0 ? store_error(clerk, r, "open", error) : r;
}

static bool has_renamed(const Layer *layer) {
        FOREACH_LIST(entry, layer)
                if (entry->renamed)
                        return true;
        return false;
}

/* The view is writable only if it must be, because unmounting such a one flushes the whole disk. */
static int brief_fill(const Clerk *clerk, Brief *brief, Error *error) {
        if ((brief->host = open_host(clerk, error)) < 0)
                return brief->host;

        _cleanup_close_ int state = open_current(clerk, brief->host, error);
        if (state < 0)
                return state;

        _cleanup_close_ int top = state_list(state, ".", &brief->layer);
        brief->ledger = top < 0 ? top : ledger_open(state);
        if (brief->ledger < 0)
                return store_error(clerk, brief->ledger, "read", error);
        if (brief->errand != ERRAND_REVERT)
                layer_find_copies(top, &brief->layer);
        if (is_running(clerk))
                return store_error(clerk, brief->view = negative_errno(dup(clerk->view)), "read", error);

        bool writable = brief->errand == ERRAND_APPLY && has_renamed(&brief->layer);
        brief->view = view_mount(brief->host, state, writable ? clerk->claim : -EBADF, NULL, error);
        return brief->view < 0 ? brief->view : 0;
}

/* The deputy's result becomes the call's, unless `ret` is given. */
static int delegate(Clerk *clerk, const Brief *brief, json_object **ret, Error *error) {
        _cleanup_json_ json_object *result = NULL;

        int r = deputy_send(brief, &clerk->caller, clerk->site.service_uid, clerk->watched, &result, error);
        if (r < 0)
                return r;
        if (!json_object_is_type(result, json_type_object))
                return error_set(error, ERROR_SETUP_FAILED, "the deputy gave no result");
        if (ret) {
                *ret = TAKE_PTR(result);
                return 0;
        }
        copy_members(clerk->record, clerk->result, (const char *[]){ "workspace", NULL });
        json_object_object_foreach(result, key, value)
                json_set(clerk->result, key, json_object_get(value));
        return 0;
}

/* `patch` is taken over. */
static int survey(Clerk *clerk, int patch, json_object **ret, Error *error) {
        _cleanup_(brief_done) Brief brief = brief_new(clerk, ERRAND_STATUS);

        brief.patch = patch;
        store_measure(clerk->draft);
        return brief_fill(clerk, &brief, error) ?: delegate(clerk, &brief, ret, error);
}

int clerk_status(Clerk *clerk, Error *error) {
        return clerk_visit(clerk, false, error) ?: survey(clerk, -EBADF, NULL, error);
}

/* The patch is whole before the answer is given, so a slow reader holds up nothing. */
int clerk_diff(Clerk *clerk, Error *error) {
        int r = clerk_visit(clerk, false, error);
        if (r < 0)
                return r;

        unlinkat(clerk->draft, ".patch", 0);
        _cleanup_close_ int patch =
                openat(clerk->draft, ".patch", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
        _cleanup_close_ int reader = patch < 0 ? -errno : beneath_open_file(clerk->draft, ".patch");
        unlinkat(clerk->draft, ".patch", 0);
        r = store_error(clerk, reader, "make a patch of", error)
                    ?: survey(clerk, TAKE_FD(patch), NULL, error);
        if (r >= 0)
                message_put_fd(clerk->result, "patch_fd", &clerk->fds, TAKE_FD(reader));
        return r;
}

static int empty(Clerk *clerk, Error *error) {
        int r = store_remove(clerk->draft, CURRENT);

        store_measure(clerk->draft);
        return store_error(clerk, r, "empty", error);
}

int clerk_apply(Clerk *clerk, Error *error) {
        int r = clerk_visit(clerk, true, error);
        if (r < 0)
                return r;

        Brief brief = brief_new(clerk, ERRAND_APPLY);
        r = brief_fill(clerk, &brief, error) ?: delegate(clerk, &brief, NULL, error);
        brief_done(&brief);
        if (!is_running(clerk))
                return r >= 0 && json_get_bool(clerk->result, "complete") ? empty(clerk, error) : r;

        /* A warden of the release before has no base to lend. */
        int refreshed = clerk->base < 0 ? 0 : view_refresh(clerk->base);
        return r ?: store_error(clerk, refreshed, "refresh the running session of", error);
}

/* Makes a running session's view like a snapshot; with a negative one, like the host's folder. The ledger
 * goes back with the files. */
static int revert(Clerk *clerk, int snapshot, Error *error) {
        _cleanup_(brief_done) Brief brief = brief_new(clerk, ERRAND_REVERT);
        _cleanup_close_ int current = beneath_open(clerk->draft, CURRENT, O_PATH | O_DIRECTORY), top = -EBADF;
        _cleanup_json_ json_object *ignored = NULL;
        int r;

        if (snapshot >= 0) {
                top = state_list(snapshot, ".", &brief.layer);
                r = store_error(clerk, top < 0 ? top : ledger_copy(snapshot, current), "restore", error);
                if (r < 0)
                        return r;
        }
        if ((r = brief_fill(clerk, &brief, error)) < 0)
                return r;
        if (snapshot >= 0)
                brief.model = view_mount(brief.host, snapshot, -EBADF, NULL, error);
        else if ((brief.model = dup(brief.host)) < 0)
                return store_error(clerk, -errno, "discard", error);
        r = brief.model < 0 ? brief.model : delegate(clerk, &brief, &ignored, error);
        store_measure(clerk->draft);
        return r;
}

int clerk_discard(Clerk *clerk, Error *error) {
        return clerk_visit(clerk, true, error)
                       ?: is_running(clerk) ? revert(clerk, -EBADF, error)
                                            : empty(clerk, error);
}

static json_object *find_snapshot(json_object *snapshots, const char *name) {
        for (size_t i = json_length(snapshots); i-- > 0;) {
                json_object *snapshot = json_object_array_get_idx(snapshots, i);

                if (!name || streq(json_get_string(snapshot, "snapshot"), name))
                        return snapshot;
        }
        return NULL;
}

/* Without a name, the newest. */
static int open_snapshot(Clerk *clerk, const char *name, Error *error) {
        _cleanup_json_ json_object *snapshots = store_list_snapshots(clerk->draft);
        json_object *snapshot = find_snapshot(snapshots, name);

        if (!snapshot)
                return error_set(error, ERROR_NOT_FOUND,
                                 "draft %s has no snapshot%s%.80s; see `sbxctl drafts`", clerk->id,
                                 name ? " " : "", name ?: "");
        if (json_get(snapshot, "unreadable"))
                return error_set(error, ERROR_UNSUPPORTED, "the snapshot cannot be read: %s",
                                 json_get_string(snapshot, "unreadable"));
        copy_members(snapshot, clerk->result, (const char *[]){ "snapshot", NULL });

        _cleanup_free_ char *path = beneath_join("snapshots", json_get_string(snapshot, "snapshot"));
        int state = beneath_open(clerk->draft, path, O_PATH | O_DIRECTORY);
        return state < 0 ? store_error(clerk, state, "open a snapshot of", error) : state;
}

/* Opens the state that is to be copied and lists it, if the quota has room for the copy. */
static int open_original(Clerk *clerk, const char *snapshot, Layer *layer, Error *error) {
        _cleanup_close_ int host = snapshot ? -EBADF : open_host(clerk, error);
        _cleanup_close_ int state = snapshot   ? open_snapshot(clerk, snapshot, error)
                                    : host < 0 ? host
                                               : open_current(clerk, host, error);
        if (state < 0)
                return state;

        _cleanup_close_ int top = state_list(state, ".", layer);
        if (snapshot || top < 0)
                store_measure(clerk->draft);
        else
                store_measure_listed(clerk->draft, layer);
        return store_error(clerk, top, "read", error)
                       ?: store_check_quota(clerk->all, layer_bytes(layer) + ledger_bytes(state),
                                            (uint64_t) json_get_int(clerk->order, "quota", 0), error)
                       ?: TAKE_FD(state);
}

static int name_snapshot(const Clerk *clerk, char **ret, Error *error) {
        _cleanup_json_ json_object *snapshots = store_list_snapshots(clerk->draft);
        const char *name = clerk->params.name;

        if (name && (strchr(".-", *name) || strlen(name) > SNAPSHOT_NAME_MAX ||
                     name[strspn(name, SNAPSHOT_CHARACTERS)]))
                return error_set(
                        error, ERROR_INVALID,
                        "name must be from 1 to %d letters, digits, dots, dashes and underscores, and "
                        "not start with a dot or a dash",
                        SNAPSHOT_NAME_MAX);
        if (name && find_snapshot(snapshots, name))
                return error_set(error, ERROR_CONFLICT, "draft %s has a snapshot %s already", clerk->id,
                                 name);

        char *chosen = name ? xstrdup(name) : NULL;
        for (size_t number = json_length(snapshots) + 1; !chosen || find_snapshot(snapshots, chosen);
             number++)
                free(TAKE(chosen, xasprintf("%zu", number)));
        *ret = chosen;
        return 0;
}

int clerk_snapshot(Clerk *clerk, Error *error) {
        _cleanup_json_ json_object *record = json_new_object();
        _cleanup_free_ char *name = NULL, *time = logfile_time();
        _cleanup_(layer_done) Layer layer = {};

        int r = name_snapshot(clerk, &name, error) ?: clerk_visit(clerk, true, error);
        _cleanup_close_ int state = r < 0 ? r : open_original(clerk, NULL, &layer, error);
        if (state < 0)
                return state;

        _cleanup_close_ int snapshots = directory_ensure(clerk->draft, "snapshots", 0700);
        json_set_text(record, "created", time);
        json_set_int(record, "born", realtime_ns());
        json_set_text(clerk->result, "snapshot", name);
        r = snapshots < 0 ? snapshots : state_copy(state, &layer, snapshots, name, record);
        store_measure_listed(clerk->draft, &layer);
        return store_error(clerk, r, "take a snapshot of", error);
}

int clerk_restore(Clerk *clerk, Error *error) {
        _cleanup_close_ int snapshot = open_snapshot(clerk, clerk->params.snapshot, error);

        int r = snapshot < 0 ? snapshot : clerk_visit(clerk, true, error);
        if (r < 0 || is_running(clerk))
                return r < 0 ? r : revert(clerk, snapshot, error);

        _cleanup_(layer_done) Layer layer = {};
        _cleanup_close_ int top = state_list(snapshot, ".", &layer);
        r = top < 0 ? top : state_copy(snapshot, &layer, clerk->draft, CURRENT, NULL);
        store_measure(clerk->draft);
        return store_error(clerk, r, "restore", error);
}

/* Stages the copy under the id that the daemon has chosen, and gives it the parameters of session.start. */
int clerk_fork(Clerk *clerk, Error *error) {
        json_object *start = json_get(clerk->record, "start");
        _cleanup_(layer_done) Layer layer = {};

        int r = clerk_visit(clerk, !clerk->params.snapshot, error);
        _cleanup_close_ int state = r < 0 ? r : open_original(clerk, clerk->params.snapshot, &layer, error);
        if (state < 0)
                return state;

        _cleanup_close_ int stage = store_stage(clerk->all, json_get_string(clerk->order, "fork"));
        r = stage < 0 ? stage : state_copy(state, &layer, stage, CURRENT, NULL);
        if (r < 0 || !start)
                return store_error(clerk, start ? r : -EBADMSG, "copy", error);
        store_measure_listed(stage, &layer);
        closep(&stage);
        copy_members(clerk->record, start, (const char *[]){ "workspace", NULL });
        json_set_text(start, "name", clerk->params.name);
        json_set(start, "env", json_object_get(json_get(clerk->lent, "env") ?: clerk->params.env));
        json_set(clerk->result, "start", json_object_get(start));
        return 0;
}

static int check_nothing_lost(Clerk *clerk, Error *error) {
        _cleanup_json_ json_object *snapshots = store_list_snapshots(clerk->draft), *status = NULL;
        _cleanup_(layer_done) Layer layer = {};
        _cleanup_close_ int top = state_list(clerk->draft, CURRENT, &layer);

        if (clerk->params.force)
                return 0;

        int r = top == -ENOENT || (top >= 0 && layer.count == 1) ? 0 : survey(clerk, -EBADF, &status, error);
        if (r < 0)
                return error_prefix(error, r, "draft %s may hold work, and only --force removes it",
                                    clerk->id);
        if (json_length(json_get(status, "changes")) > 0)
                return error_set(
                        error, ERROR_CONFLICT,
                        "draft %s has changes that are not applied; apply or discard them, or use --force",
                        clerk->id);
        if (json_length(snapshots) > 0)
                return error_set(error, ERROR_CONFLICT, "draft %s has snapshots; --force removes them too",
                                 clerk->id);
        return 0;
}

/* A session may write until it has ended, so the check is made again. */
int clerk_remove(Clerk *clerk, Error *error) {
        int r = clerk_visit(clerk, false, error) ?: check_nothing_lost(clerk, error);

        if (r >= 0 && is_running(clerk)) {
                closep(&clerk->view);
                message_send(clerk->warden, message_new("stop"), NULL);
                clerk->claim = store_claim(clerk->draft, true);
                r = store_error(clerk, clerk->claim, "lock", error) ?: check_nothing_lost(clerk, error);
        }
        return r < 0 ? r : store_error(clerk, store_remove(clerk->all, clerk->id), "remove", error);
}
