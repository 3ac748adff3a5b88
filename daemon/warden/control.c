/* The warden's link to the daemon, and to the next daemon when that one has gone. */
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>

#include "daemon/common/last-words.h"
#include "daemon/warden/warden.h"
#include "proto/rpc.h"

/* The memory that the set-up has left is given back, unless the command is over by then. */
#define TRIM_AFTER_US 100000

/* A daemon that does not read must not make the warden grow. It is told once it reads again. */
static void announce(Warden *warden, json_object **last, json_object *message) {
        json_object_put(TAKE(*last, message));
        warden->stale |= warden->daemon.queued_bytes > 0;
        if (!warden->stale)
                link_send(&warden->daemon, json_object_get(message), NULL);
}

static void announce_again(Warden *warden) {
        json_object *const messages[] = { warden->job_state, warden->requests, warden->state };

        warden->stale = false;
        FOREACH_ARRAY(message, messages)
                if (*message)
                        link_send(&warden->daemon, json_object_get(*message), NULL);
}

void control_announce_requests(Warden *warden, json_object *requests) {
        json_object *message = message_new("requests");

        json_set(message, "requests", json_object_get(requests));
        announce(warden, &warden->requests, message);
}

void control_announce_job(Warden *warden, json_object *event) {
        announce(warden, &warden->job_state, json_object_get(event));
}

void control_announce_state(Warden *warden) {
        json_object *message = message_new("state");

        json_set_bool(message, "paused", warden->paused);
        announce(warden, &warden->state, message);
}

static json_object *answer_new(int64_t ticket, json_object *result) {
        json_object *answer = message_new("answer");

        json_set_int(answer, "ticket", ticket);
        json_set(answer, "result", result);
        return answer;
}

void control_answer(Warden *warden, int64_t ticket, json_object *result, FdList *fds) {
        link_send(&warden->daemon, answer_new(ticket, result), fds);
}

void control_answer_for_now(Warden *warden, int64_t ticket, json_object *result, FdList *fds) {
        json_object *answer = answer_new(ticket, result);

        json_set_bool(answer, "interim", true);
        link_send(&warden->daemon, answer, fds);
}

void control_refuse(Warden *warden, int64_t ticket, const Error *error) {
        json_object *answer = message_failure(error);

        json_set_text(answer, "type", "answer");
        json_set_int(answer, "ticket", ticket);
        link_send(&warden->daemon, answer, NULL);
}

static int serve_network(Warden *warden, json_object *call, _unused_ FdList *fds, Error *error) {
        json_object *result = NULL;

        int r = egress_call(warden->egress, json_get_string(call, "method") ?: "", json_get(call, "params"),
                            &result, error);
        if (r >= 0)
                control_answer(warden, json_get_int(call, "ticket", 0), result, NULL);
        return r;
}

static void serve_call(Warden *warden, json_object *call, FdList *fds) {
        static const struct {
                const char *method;
                Service serve;
        } services[] = {
                { "session.exec", jobs_exec },        { "session.wait", jobs_wait },
                { "session.attach", console_attach }, { "session.resize", console_resize },
                { "session.pause", lasting_pause },   { "session.resume", lasting_pause },
                { "session.stats", lasting_measure },
        };
        Service serve = serve_network;
        Error error;

        FOREACH_ARRAY(service, services)
                if (streq(service->method, json_get_string(call, "method") ?: ""))
                        serve = service->serve;
        if (rpc_check(call, &error) < 0 || serve(warden, call, fds, &error) < 0)
                control_refuse(warden, json_get_int(call, "ticket", 0), &error);
}

void control_stop(Warden *warden, json_object *order) {
        const char *why = json_get_string(order, "why");

        if (why && !warden->reason && warden->status < 0)
                error_format(&warden->failure, ERROR_OVER_QUOTA, 0, "%s", why);
        warden_stop(warden, json_get_bool(order, "shutdown") ? "shutdown" : "stopped",
                    (uint64_t) json_get_int(order, "grace", DEFAULT_GRACE_MS));
}

static void on_line(Link *link, Line *line) {
        Warden *warden = CONTAINER_OF(link, Warden, daemon);
        _cleanup_(fds_done) FdList fds = {};
        _cleanup_json_ json_object *message = line_take_message(line, &fds);

        if (message_is(message, "stop"))
                control_stop(warden, message);
        else if (message_is(message, "call"))
                serve_call(warden, message, &fds);
}

static void on_progress(Link *link) {
        Warden *warden = CONTAINER_OF(link, Warden, daemon);

        if (warden->stale && link->queued_bytes == 0)
                announce_again(warden);
}

/* Our copy keeps a client's connection open, so the client must be shown that nobody will answer on it. After
 * a half-close of its own that would look like a hang-up. */
static void show_end(int client) {
        if (client >= 0 && poll(&(struct pollfd){ client, POLLRDHUP }, 1, 0) == 0)
                shutdown(client, SHUT_WR);
}

/* Nobody could be told of a command that has not started yet. */
static void on_closed(Link *link, _unused_ int reason) {
        Warden *warden = CONTAINER_OF(link, Warden, daemon);

        last_words_to(-EBADF);
        link_close(link);
        if (!warden->started)
                warden_stop(warden, "shutdown", 0);
        show_end(warden->client);
        FOREACH_LIVE_JOB(job, &warden->jobs) {
                show_end(job->client);
                job->waiting.count = 0;
                job->ticket = -1;
                if (job->group == 0)
                        job_abandon(job);
        }
}

void control_open(Warden *warden, int fd) {
        static const LinkHandlers handlers = { on_line, on_closed, on_progress };

        last_words_to(fd);
        link_open(&warden->daemon, warden->events, fd, &handlers);
}

static void greet(Warden *warden, json_object *message, FdList *fds) {
        json_set_text(message, "type", "started");
        json_set(message, "summary", json_object_get(warden->summary));
        json_set_int(message, "cache", (int64_t) warden->cache);
        link_send(&warden->daemon, message, fds);
        announce_again(warden);
}

/* Only root can reach the socket's folder, and only one daemon at a time holds the lock on it. */
static void on_adoption(Listener *listener, int fd) {
        Warden *warden = CONTAINER_OF(listener, Warden, next_daemon);

        if (warden->daemon.handlers)
                on_closed(&warden->daemon, -EPIPE);
        control_open(warden, fd);
        greet(warden, json_new_object(), NULL);
}

static void trim(_unused_ evutil_socket_t fd, _unused_ short what, _unused_ void *argument) {
        malloc_trim(0);
}

void control_announce_start(Warden *warden, json_object *message, FdList *fds) {
        warden->started = true;
        json_set_bool(message, "repeatable", warden->rehearsal.possible);
        json_set(warden->summary, "pid", json_object_get(json_get(message, "pid")));
        message_put_fd(message, "audit_fd", fds,
                       warden->lasting ? fcntl(warden->audit_fd, F_DUPFD_CLOEXEC, STREAMS)
                                       : TAKE_FD(warden->audit_fd));
        greet(warden, message, fds);
        listener_start(&warden->next_daemon, warden->events, warden->adoption, on_adoption);
        lasting_note_activity(warden);
        event_base_once(warden->events, -1, EV_TIMEOUT, trim, NULL, &(struct timeval){ 0, TRIM_AFTER_US });
}
