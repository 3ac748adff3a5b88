#include "daemon/drafts/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "daemon/drafts/ledger.h"
#include "proto/channel.h"
#include "proto/file.h"
#include "proto/quantity.h"

#define NEW_STATE ".new"
#define UNMEASURABLE (UINT64_C(1) << 50)

int record_read(int folder, const char *path, json_object **ret) {
        _cleanup_json_ json_object *record = NULL;
        _cleanup_free_ char *text = NULL;
        size_t length = 0;

        int r = file_read(folder, path, 4 * CHANNEL_LINE_MAX, &text, &length);
        if (r < 0)
                return r;
        if (json_parse(text, length, &record, &(Error){}) < 0)
                return -EBADMSG;
        if (json_get_int(record, "version", 0) != STORE_VERSION)
                return -EPROTONOSUPPORT;
        *ret = TAKE_PTR(record);
        return 0;
}

int record_write(int folder, const char *name, json_object *record) {
        _cleanup_free_ char *dotted = xasprintf(".%s", name);
        _cleanup_close_ int fd = openat(folder, dotted, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

        if (fd < 0)
                return -errno;
        json_set_int(record, "version", STORE_VERSION);

        const char *text = json_format(record);
        int r = fd_write_all(fd, text, strlen(text));
        return r < 0 ? r : negative_errno(renameat(folder, dotted, folder, name));
}

static int oldest_first(const void *one, const void *other) {
        int64_t first = json_get_int(*(json_object *const *) one, "born", 0),
                second = json_get_int(*(json_object *const *) other, "born", 0);

        return (first > second) - (first < second);
}

/* If there is one whose name is `wanted`, the others are not read. */
static json_object *list_records(int parent, const char *folder, const char *file, const char *key,
                                 const char *wanted) {
        _cleanup_strings_ StringList names = {};
        json_object *list = json_new_array();

        (void) directory_list(parent, folder, &names);
        if (wanted && *wanted != '.' && strings_contain(&names, wanted)) {
                strings_done(&names);
                strings_add(&names, wanted);
        }
        FOREACH_LIST(name, &names) {
                _cleanup_free_ char *path = xasprintf("%s/%s/%s", folder, *name, file);
                json_object *record = NULL;

                if (**name == '.')
                        continue;

                int r = record_read(parent, path, &record);
                if (r < 0) {
                        record = json_new_object();
                        json_set_text(record, "unreadable",
                                      r == -EPROTONOSUPPORT ? "another version of sandboxd stored it"
                                                            : strerror(-r));
                }
                json_set_text(record, key, *name);
                json_append(list, record);
        }
        json_object_array_sort(list, oldest_first);
        return list;
}

json_object *store_list(int all, const char *id) {
        return list_records(all, ".", "draft.json", "session", id);
}

json_object *store_list_snapshots(int draft) {
        return list_records(draft, "snapshots", "snapshot.json", "snapshot", NULL);
}

int store_stage(int all, const char *id) {
        _cleanup_free_ char *dotted = xasprintf(".%s", id);

        return mkdirat(all, dotted, 0700) < 0 && errno != EEXIST ? -errno : store_lock(all, dotted, true);
}

int store_publish(int all, const char *id, json_object *record) {
        _cleanup_free_ char *dotted = xasprintf(".%s", id);
        _cleanup_close_ int draft = store_stage(all, id);

        int r = draft < 0 ? draft : record_write(draft, "draft.json", record);
        return r < 0 ? r : negative_errno(renameat(all, dotted, all, id));
}

int store_remove(int parent, const char *name) {
        _cleanup_free_ char *dotted = xasprintf(".%s", name);

        int r = beneath_remove(parent, dotted);
        if (r >= 0 && renameat(parent, name, parent, dotted) < 0)
                return errno == ENOENT ? 0 : -errno;
        return r < 0 ? r : beneath_remove(parent, dotted);
}

int store_lock(int all, const char *id, bool wait) {
        _cleanup_close_ int draft = beneath_open(all, id, O_RDONLY | O_DIRECTORY);

        if (draft >= 0 &&
            (flock(draft, LOCK_EX | (wait ? 0 : LOCK_NB)) < 0 || faccessat(all, id, F_OK, AT_EACCESS) < 0))
                return -errno;
        return TAKE_FD(draft);
}

int store_claim(int draft, bool wait) {
        _cleanup_close_ int work = directory_ensure(draft, "work", 0700);

        if (work >= 0 && flock(work, LOCK_EX | (wait ? 0 : LOCK_NB)) < 0)
                return -errno;
        return TAKE_FD(work);
}

/* Returns the new state's folder, which has an empty layer. */
static int state_begin(int parent) {
        int r = beneath_remove(parent, NEW_STATE);
        _cleanup_close_ int state = r < 0 ? r : directory_ensure(parent, NEW_STATE, 0700);

        return state >= 0 && mkdirat(state, "files", 0700) < 0 ? -errno : TAKE_FD(state);
}

static int state_finish(int parent, const char *name, int result) {
        if (result >= 0 && renameat2(parent, NEW_STATE, parent, name, RENAME_EXCHANGE) < 0)
                result = errno == ENOENT ? negative_errno(renameat(parent, NEW_STATE, parent, name)) : -errno;
        (void) beneath_remove(parent, NEW_STATE);
        return result;
}

/* An overlay's top has the layer's permissions, which must give nobody more than the real folder's. */
static int resemble(int layer, int workspace) {
        struct stat status;

        if (fstat(workspace, &status) < 0 || fchown(layer, status.st_uid, status.st_gid) < 0 ||
            fchmod(layer, status.st_mode & ALLPERMS) < 0)
                return -errno;
        return xattrs_copy(workspace, layer, "system.posix_acl_");
}

int state_ensure(int draft, int workspace) {
        if (faccessat(draft, CURRENT, F_OK, AT_EACCESS) >= 0)
                return 0;

        _cleanup_close_ int state = state_begin(draft);
        _cleanup_close_ int layer = state < 0 ? state : beneath_open(state, "files", O_RDONLY | O_DIRECTORY);
        int r = layer < 0 ? layer : resemble(layer, workspace);
        return state_finish(draft, CURRENT, r < 0 ? r : ledger_create(state));
}

int state_list(int parent, const char *name, Layer *layer) {
        _cleanup_free_ char *path = beneath_join(name, "files");
        _cleanup_close_ int top = beneath_open(parent, path, O_PATH | O_DIRECTORY);

        int r = top < 0 ? top : layer_list(top, layer);
        return r < 0 ? r : TAKE_FD(top);
}

int state_copy(int source, const Layer *layer, int parent, const char *name, json_object *record) {
        _cleanup_close_ int from = beneath_open(source, "files", O_PATH | O_DIRECTORY);
        _cleanup_close_ int state = from < 0 ? from : state_begin(parent);
        _cleanup_close_ int to = state < 0 ? state : beneath_open(state, "files", O_PATH | O_DIRECTORY);

        int r = to < 0 ? to : layer_copy(from, layer, to);
        if (r >= 0)
                r = ledger_copy(source, state);
        if (r >= 0 && record) {
                json_set_int(record, "size", (int64_t) (layer_bytes(layer) + ledger_bytes(state)));
                r = record_write(state, "snapshot.json", record);
        }
        return state_finish(parent, name, r);
}

/* Two may measure at once, and a reader must never find the record missing. A rename over the old one would
 * make ext4 write the new one out first. */
static void note_size(int draft, json_object *size) {
        _cleanup_free_ char *name = xasprintf(".size-%08x", arc4random());

        if (record_write(draft, name, size) >= 0 &&
            renameat2(draft, name, draft, "size.json", RENAME_EXCHANGE) < 0)
                renameat(draft, name, draft, "size.json");
        unlinkat(draft, name, 0);
}

static uint64_t add_up(int draft, uint64_t current, bool changed) {
        _cleanup_json_ json_object *snapshots = store_list_snapshots(draft), *size = json_new_object();
        uint64_t bytes = current;

        for (size_t i = 0; i < json_length(snapshots); i++)
                bytes += (uint64_t) json_get_int(json_object_array_get_idx(snapshots, i), "size", 0);
        json_set_int(size, "bytes", (int64_t) bytes);
        json_set_bool(size, "empty", !changed && json_length(snapshots) == 0);
        note_size(draft, size);
        return bytes;
}

uint64_t store_measure_listed(int draft, const Layer *current) {
        _cleanup_close_ int state = beneath_open(draft, CURRENT, O_PATH | O_DIRECTORY);

        return add_up(draft, layer_bytes(current) + ledger_bytes(state), current->count > 1);
}

uint64_t store_measure(int draft) {
        _cleanup_(layer_done) Layer layer = {};
        _cleanup_close_ int top = state_list(draft, CURRENT, &layer);

        if (is_shortage(top)) {
                unlinkat(draft, "size.json", 0);
                return 0;
        }
        return top < 0 && top != -ENOENT ? add_up(draft, UNMEASURABLE, true)
                                         : store_measure_listed(draft, &layer);
}

/* Staged drafts count too, or forks that fail to start could fill the disk. */
uint64_t store_usage(int all) {
        _cleanup_strings_ StringList names = {};
        uint64_t bytes = 0;

        (void) directory_list(all, ".", &names);
        FOREACH_LIST(name, &names) {
                _cleanup_free_ char *path = beneath_join(*name, "size.json");
                _cleanup_json_ json_object *size = NULL;

                if (record_read(all, path, &size) >= 0 && !json_get_bool(size, "empty"))
                        bytes += (uint64_t) json_get_int(size, "bytes", 0);
        }
        return bytes;
}

int store_check_quota(int all, uint64_t more, uint64_t quota, Error *error) {
        if (store_usage(all) + more < quota)
                return 0;

        _cleanup_free_ char *limit = quantity_format_size(quota);
        return error_set(
                error, ERROR_OVER_QUOTA,
                "your drafts and snapshots would take more than %s (quota.drafts); see `sbxctl drafts`, "
                "and apply or remove some",
                limit);
}
