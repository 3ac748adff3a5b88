#include "daemon/drafts/clerk.h"

#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/common/last-words.h"
#include "daemon/common/process.h"
#include "daemon/drafts/live.h"
#include "daemon/drafts/store.h"
#include "daemon/warden/warden.h"
#include "proto/file.h"

/* `sbxctl apply a` more likely means a file than the draft whose id starts so. */
#define PREFIX_MIN 4

#define PARAM(name, type) \
        { #name, type, offsetof(ClerkParams, name) }
#define WHICH PARAM(session, FIELD_STRING), PARAM(cwd, FIELD_BYTES)
#define PATHS PARAM(paths, FIELD_BYTES_LIST)

static const struct {
        const char *name;
        int (*serve)(Clerk *clerk, Error *error);
        Field fields[6];
} methods[] = {
        { "draft.list", clerk_list },
        { "draft.status", clerk_status, { WHICH, PATHS, PARAM(lines, FIELD_BOOL) } },
        { "draft.diff", clerk_diff, { WHICH, PATHS } },
        { "draft.apply", clerk_apply, { WHICH, PATHS, PARAM(force, FIELD_BOOL) } },
        { "draft.discard", clerk_discard, { WHICH } },
        { "draft.snapshot", clerk_snapshot, { WHICH, PARAM(name, FIELD_STRING) } },
        { "draft.restore", clerk_restore, { WHICH, PARAM(snapshot, FIELD_STRING) } },
        { "draft.fork",
          clerk_fork,
          { WHICH, PARAM(snapshot, FIELD_STRING), PARAM(name, FIELD_STRING), PARAM(env, FIELD_ANY) } },
        { "session.remove",
          clerk_remove,
          { { "session", FIELD_STRING, offsetof(ClerkParams, session), true }, PARAM(force, FIELD_BOOL) } },
};

static json_object *newest_with(json_object *drafts, const char *key, const char *value) {
        for (size_t i = json_length(drafts); *value && i-- > 0;)
                if (streq(json_get_string(json_object_array_get_idx(drafts, i), key) ?: "", value))
                        return json_object_array_get_idx(drafts, i);
        return NULL;
}

static int choose_by_key(json_object *drafts, const char *key, json_object **ret, Error *error) {
        json_object *chosen = newest_with(drafts, "session", key) ?: newest_with(drafts, "name", key);

        for (size_t i = chosen || strlen(key) < PREFIX_MIN ? 0 : json_length(drafts); i-- > 0;) {
                json_object *record = json_object_array_get_idx(drafts, i);

                if (!startswith(json_get_string(record, "session"), key))
                        continue;
                if (chosen)
                        return error_set(error, ERROR_CONFLICT, "'%s' could be %s or %s; give more of the id",
                                         key, json_get_string(chosen, "session"),
                                         json_get_string(record, "session"));
                chosen = record;
        }
        if (!chosen)
                return error_set(error, ERROR_NOT_FOUND, "you have no draft '%.80s'; see `sbxctl drafts`",
                                 key);
        *ret = chosen;
        return 0;
}

/* An emptied draft counts too, so that a command that is repeated never moves on to an older one. */
static int choose_by_folder(json_object *drafts, const char *cwd, json_object **ret, Error *error) {
        for (size_t i = json_length(drafts); i-- > 0;) {
                json_object *record = json_object_array_get_idx(drafts, i);
                _cleanup_free_ char *workspace = json_to_bytes(json_get(record, "workspace"));

                if (!cwd || (workspace && path_beneath(cwd, workspace))) {
                        *ret = record;
                        return 0;
                }
        }
        return error_set(error, ERROR_NOT_FOUND, "you have no draft%s%.500s; see `sbxctl drafts`",
                         cwd ? " of " : "", cwd ?: "");
}

static int open_draft(Clerk *clerk, Error *error) {
        _cleanup_json_ json_object *drafts = store_list(clerk->all, clerk->params.session);
        const ClerkParams *params = &clerk->params;
        json_object *record = NULL;

        int r = params->session ? choose_by_key(drafts, params->session, &record, error)
                                : choose_by_folder(drafts, params->cwd, &record, error);
        if (r < 0)
                return r;
        clerk->record = json_object_get(record);
        clerk->id = json_get_string(record, "session");
        json_set_text(clerk->result, "session", clerk->id);

        clerk->draft = store_lock(clerk->all, clerk->id, true);
        if (clerk->draft == -ENOENT)
                return error_set(error, ERROR_NOT_FOUND, "draft %s has just been removed", clerk->id);
        return clerk->draft < 0 ? error_errno(error, clerk->draft, "cannot lock draft %s", clerk->id) : 0;
}

/* Whether this failure to talk to a warden means that it is on its way out; message_expect() gives EINVAL for
 * the end of the stream. After any other failure it may run on for days, and must not be waited for. */
static bool is_leaving(int code) {
        return code == -ENOENT || code == -ECONNREFUSED || code == -ECONNRESET || code == -EPIPE ||
               code == -EINVAL;
}

int clerk_visit(Clerk *clerk, bool hold, Error *error) {
        _cleanup_(fds_done) FdList fds = {};

        clerk->claim = store_claim(clerk->draft, false);
        if (clerk->claim == -EWOULDBLOCK) {
                json_object *request = message_new("borrow");

                json_set_bool(request, "hold", hold);
                json_set_bool(request, "env", json_get(clerk->order, "fork"));
                clerk->warden = live_send(clerk->draft, request);

                int r = clerk->warden < 0 ? clerk->warden
                                          : message_expect(clerk->warden, "view", &clerk->lent, &fds, error);
                if (r >= 0) {
                        clerk->view = message_take_fd(clerk->lent, "view", &fds);
                        clerk->base = message_take_fd(clerk->lent, "base", &fds);
                        return clerk->view < 0
                                       ? error_errno(error, EMFILE, "cannot borrow the session's view")
                                       : 0;
                }
                if (!is_leaving(r))
                        return error_errno(error, r, "cannot borrow the session's view");
                closep(&clerk->warden);
                clerk->claim = store_claim(clerk->draft, true);
        }
        return clerk->claim < 0 ? error_errno(error, clerk->claim, "cannot lock draft %s", clerk->id) : 0;
}

static int begin(Clerk *clerk, Error *error) {
        _cleanup_(fds_done) FdList fds = {};

        int r = message_expect(WARDEN_LINK_FD, "call", &clerk->order, &fds, error);
        if (r >= 0)
                r = caller_from_json(json_get(clerk->order, "caller"), &clerk->caller, error);
        if (r < 0)
                return r;
        clerk->watched[1] = message_take_fd(clerk->order, "client", &fds);
        /* For view_mount(). */
        if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
                return error_errno(error, errno, "cannot make a mount namespace");
        clerk->site = site_from_json(json_get(clerk->order, "site"));
        clerk->all = site_user_folder(&clerk->site, clerk->caller.uid, "drafts", 0700);
        if (clerk->all < 0)
                return error_errno(error, clerk->all, "cannot open the store of drafts");
        umask(0077);
        return identity_inherit_standing(&clerk->caller, error)
                       ?: identity_borrow(&clerk->caller, clerk->site.service_uid, error);
}

static int serve(Clerk *clerk, Error *error) {
        FOREACH_ARRAY(method, methods) {
                if (!streq(method->name, json_get_string(clerk->order, "method") ?: ""))
                        continue;

                int r = fields_decode(json_get(clerk->order, "params"), method->fields, &clerk->params,
                                      error);
                if (r < 0)
                        return r;
                if (clerk->params.cwd && clerk->params.cwd[0] != '/')
                        return error_set(error, ERROR_INVALID, "cwd must be an absolute path");
                r = identity_use(STORE_CAPABILITIES, error);
                if (r < 0 || method->serve == clerk_list)
                        return r < 0 ? r : clerk_list(clerk, error);
                if ((r = open_draft(clerk, error)) < 0)
                        return r;
                if (json_get(clerk->record, "unreadable") &&
                    !(method->serve == clerk_remove && clerk->params.force))
                        return error_set(error, ERROR_UNSUPPORTED, "draft %s cannot be read: %s", clerk->id,
                                         json_get_string(clerk->record, "unreadable"));
                return method->serve(clerk, error);
        }
        return error_set(error, ERROR_UNSUPPORTED, "there is no such method");
}

int clerk_main(void) {
        static Clerk clerk = { .watched = { WARDEN_LINK_FD, -EBADF },
                               .draft = -EBADF,
                               .claim = -EBADF,
                               .warden = -EBADF,
                               .view = -EBADF,
                               .base = -EBADF };
        json_object *answer = message_new("answer");
        Error error;

        last_words_to(WARDEN_LINK_FD);
        signals_reset();
        signal(SIGPIPE, SIG_IGN);
        prctl(PR_SET_NAME, CLERK_NAME);
        clerk.result = json_new_object();
        json_set(answer, "result", clerk.result);

        int r = begin(&clerk, &error) ?: serve(&clerk, &error);
        closep(&clerk.warden);
        closep(&clerk.view);
        closep(&clerk.base);
        closep(&clerk.claim);
        message_send(WARDEN_LINK_FD, r < 0 ? message_failure(&error) : answer, &clerk.fds);
        /* Not exit(): a leak check cannot trace a process that has changed its uid. */
        _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
