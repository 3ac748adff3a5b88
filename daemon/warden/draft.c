/* The warden of a draft session lends its view of the workspace: see daemon/drafts/live.h. */
#include <fcntl.h>

#include "daemon/common/logfile.h"
#include "daemon/warden/warden.h"

typedef struct Visitor {
        Link link;
        Warden *warden;
        bool holding;
} Visitor;

json_object *draft_describe(const Warden *warden) {
        const Request *request = &warden->request;
        json_object *record = json_new_object(), *start = json_new_object();
        _cleanup_free_ char *time = logfile_time();

        json_set_bytes(start, "cwd", request->cwd);
        json_set(start, "policy", json_object_get(request->policy));
        json_set(start, "idle", json_object_get(request->idle));
        json_set_int(start, "umask", request->umask);

        json_set_text(record, "session", warden->session);
        json_set_text(record, "name", request->name);
        json_set_text(record, "created", time);
        json_set(record, "start", start);
        json_set_bool(record, "fork", json_get_bool(warden->order, "draft"));
        json_set_int(record, "quota", json_get_int(warden->order, "drafts", 0));
        return record;
}

/* A session that cannot be frozen is worked on as it runs. */
static void lend_view(Visitor *visitor, json_object *request) {
        Warden *warden = visitor->warden;
        json_object *answer = message_new("view");
        FdList fds = {};

        if (json_get_bool(request, "hold") && !visitor->holding) {
                visitor->holding = true;
                warden->draft.holds++;
                (void) cgroup_freeze(&warden->grip, true);
        }
        if (json_get_bool(request, "env") && warden->lasting)
                json_set(answer, "env", json_new_strings(&warden->environment));
        /* If descriptors run out, it must be the view that is missing, for only that stops the clerk. */
        message_put_fd(answer, "base", &fds, fcntl(warden->draft.base, F_DUPFD_CLOEXEC, STREAMS));
        message_put_fd(answer, "view", &fds, fcntl(warden->draft.view, F_DUPFD_CLOEXEC, STREAMS));
        link_send(&visitor->link, answer, &fds);
}

static void on_line(Link *link, Line *line) {
        Visitor *visitor = CONTAINER_OF(link, Visitor, link);
        _cleanup_json_ json_object *message = line_take_message(line, NULL);

        if (message_is(message, "borrow"))
                lend_view(visitor, message);
        else if (message_is(message, "stop"))
                control_stop(visitor->warden, message);
}

static void on_closed(Link *link, _unused_ int reason) {
        _cleanup_free_ Visitor *visitor = CONTAINER_OF(link, Visitor, link);
        Warden *warden = visitor->warden;

        link_close(link);
        if (visitor->holding && --warden->draft.holds == 0 && !warden->paused)
                (void) cgroup_freeze(&warden->grip, false);
}

/* Only root can reach the socket's folder. */
static void on_visit(Listener *listener, int fd) {
        static const LinkHandlers handlers = { on_line, on_closed };
        Warden *warden = CONTAINER_OF(listener, Warden, clerks);
        Visitor *visitor = NEW(Visitor);

        visitor->warden = warden;
        link_open(&visitor->link, warden->events, fd, &handlers);
}

void draft_take_over(Warden *warden, json_object *built, FdList *fds) {
        int listener = message_take_fd(built, "draft_listener", fds);

        warden->draft.view = message_take_fd(built, "draft_view", fds);
        warden->draft.base = message_take_fd(built, "draft_base", fds);
        if (listener >= 0)
                listener_start(&warden->clerks, warden->events, listener, on_visit);
}
