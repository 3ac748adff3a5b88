#include "daemon/drafts/begin.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "daemon/common/mount-table.h"
#include "daemon/drafts/ledger.h"
#include "daemon/drafts/live.h"
#include "daemon/drafts/store.h"
#include "daemon/drafts/view.h"
#include "daemon/sandbox/tree.h"
#include "proto/file.h"
#include "proto/resolve.h"

/* An overlay would show what such a mount covers, in its place. */
static int check_no_mounts(const char *workspace, Error *error) {
        _cleanup_(mount_table_done) Mounts mounts = {};

        int r = mount_table_read(&mounts);
        if (r < 0)
                return error_errno(error, r, "cannot list the mounts");
        FOREACH_LIST(mount, &mounts)
                if (path_beneath(mount->path, workspace) && !streq(mount->path, workspace) &&
                    !mount_is_covered(&mounts, mount))
                        return error_set(error, ERROR_UNSUPPORTED,
                                         "a draft cannot span file systems, and one is mounted on %.500s",
                                         mount->path);
        return 0;
}

/* A fork finds its state in the stage already, and its size. */
static int mount_staged(json_object *order, int workspace, DraftMount *mount, Error *error) {
        int r = store_check_quota(mount->all, 0, (uint64_t) json_get_int(order, "quota", 0), error);
        if (r < 0)
                return r;

        _cleanup_close_ int draft = store_stage(mount->all, json_get_string(order, "session"));
        if (draft >= 0 && json_get_bool(order, "fork"))
                r = negative_errno(faccessat(draft, CURRENT, F_OK, AT_EACCESS));
        else
                r = draft < 0 ? draft : state_ensure(draft, workspace);

        _cleanup_close_ int state = r < 0 ? r : directory_ensure(draft, CURRENT, 0700);
        if ((r = state) < 0 || (r = mount->claim = store_claim(draft, false)) < 0 ||
            (r = mount->listener = live_listen(draft)) < 0)
                return error_errno(error, r, "cannot store the draft");
        if (!json_get_bool(order, "fork"))
                store_measure(draft);
        mount->view = view_mount(workspace, state, mount->claim, &mount->base, error);
        if (mount->view < 0)
                return mount->view;
        r = mount_attach(mount->view, workspace, "");
        return r < 0 ? error_errno(error, r, "cannot mount the draft") : 0;
}

int draft_mount(const Site *site, const Caller *caller, json_object *plan, DraftMount *mount, Error *error) {
        _cleanup_free_ char *named = json_to_bytes(json_get(plan, "workspace"));

        if (!json_get(plan, "draft"))
                return 0;

        _cleanup_resolved_ Resolved workspace = resolve_path(named);
        if (!workspace.directory)
                return error_set(error, ERROR_INVALID, "the workspace %.500s: %s", named,
                                 strerror(workspace.fd < 0 ? -workspace.fd : ENOTDIR));
        /* The layer's folders have their own permissions, and would open up any that they were laid over. */
        if (json_get_bool(json_get(plan, "draft"), "fork") && workspace.links.count > 0)
                return error_set(error, ERROR_CONFLICT,
                                 "the draft's workspace %.500s now leads through a symbolic link", named);

        int r = check_no_mounts(workspace.path, error) ?: identity_use(STORE_CAPABILITIES, error);
        if (r < 0)
                return r;
        mount->workspace = xstrdup(workspace.path);
        setfsuid(0);
        mount->all = site_user_folder(site, caller->uid, "drafts", 0700);
        setfsuid(caller->uid);
        if (mount->all < 0)
                return error_errno(error, mount->all, "cannot open the store of drafts");
        return mount_staged(json_get(plan, "draft"), workspace.fd, mount, error) ?: identity_use(0, error);
}

int draft_publish(json_object *plan, DraftMount *mount, Error *error) {
        static const char *const kept[] = { "policy", "home", "account_home" };
        json_object *record = json_get(plan, "draft");

        if (!record)
                return 0;
        FOREACH_ARRAY(key, kept)
                json_set(record, *key, json_object_get(json_get(plan, *key)));
        json_set_bytes(record, "workspace", mount->workspace);
        json_set_int(record, "born", realtime_ns());
        json_object_object_del(record, "quota");

        int r = identity_use(CAPABILITY(CAP_DAC_OVERRIDE), error);
        if (r < 0)
                return r;
        r = store_publish(mount->all, json_get_string(record, "session"), record);
        closep(&mount->all);
        return r < 0 ? error_errno(error, r, "cannot store the draft") : identity_use(0, error);
}

void draft_hand_over(DraftMount *mount, json_object *message, FdList *fds) {
        message_put_fd(message, "draft_view", fds, TAKE_FD(mount->view));
        message_put_fd(message, "draft_base", fds, TAKE_FD(mount->base));
        message_put_fd(message, "draft_claim", fds, TAKE_FD(mount->claim));
        message_put_fd(message, "draft_listener", fds, TAKE_FD(mount->listener));
}
