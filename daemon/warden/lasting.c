/* Pausing a session, measuring it, and ending it when it has been idle. */
#include <sys/param.h>

#include "daemon/warden/warden.h"
#include "proto/audit.h"

static void on_idle(_unused_ evutil_socket_t fd, _unused_ short what, void *argument) {
        warden_stop(argument, "idle", DEFAULT_GRACE_MS);
}

void lasting_note_activity(Warden *warden) {
        if (warden->request.idle_ms == 0)
                return;
        if (!warden->idle)
                warden->idle = must(evtimer_new(warden->events, on_idle, warden));
        if (warden->jobs.running > 0 || warden->attached > 0 || warden->paused)
                evtimer_del(warden->idle);
        else
                timer_set(warden->idle, warden->request.idle_ms);
}

int lasting_set_paused(Warden *warden, bool paused, Error *error) {
        if (paused == warden->paused)
                return 0;

        int r = cgroup_freeze(&warden->grip, paused);
        if (r == -EOPNOTSUPP)
                return error_set(error, ERROR_UNSUPPORTED,
                                 "the daemon has no freezer cgroup; see `sbxctl doctor`");
        if (r < 0)
                return error_errno(error, r, "cannot %s the session", paused ? "pause" : "resume");

        _cleanup_json_ json_object *record = audit_record(paused ? "pause" : "resume");
        warden->paused = paused;
        warden_record(warden, record);
        control_announce_state(warden);
        lasting_note_activity(warden);
        return 0;
}

int lasting_pause(Warden *warden, json_object *call, _unused_ FdList *fds, Error *error) {
        if (warden->reason || warden->status >= 0)
                return error_set(error, ERROR_CONFLICT, "session %s is ending", warden->session);

        int r = lasting_set_paused(warden, streq(json_get_string(call, "method"), "session.pause"), error);
        if (r >= 0)
                control_answer(warden, json_get_int(call, "ticket", 0), json_new_object(), NULL);
        return r;
}

int lasting_measure(Warden *warden, json_object *call, _unused_ FdList *fds, _unused_ Error *error) {
        json_object *result = json_new_object();
        const CgroupGrip *grip = &warden->grip;
        int64_t tasks = cgroup_count(grip, COUNTER_TASKS);
        int64_t helpers = limits_helpers(warden) + standby_count(warden);

        json_set_text(result, "session", warden->session);
        json_set(result, "name", json_object_get(json_get(warden->summary, "name")));
        json_set_text(result, "state", warden->paused ? "paused" : "running");
        limits_put_count(warden, result, "cpu_ms", COUNTER_CPU_MS);
        limits_put_count(warden, result, "memory", COUNTER_MEMORY);
        limits_put_count(warden, result, "peak_memory", COUNTER_PEAK_MEMORY);
        json_set(result, "pids", tasks < 0 ? NULL : json_object_new_int64(MAX(tasks - helpers, 0)));
        json_set_int(result, "sent", (int64_t) egress_traffic(warden->egress)->sent);
        json_set_int(result, "received", (int64_t) egress_traffic(warden->egress)->received);
        json_set_int(result, "execs", warden->jobs.running);
        json_set_int(result, "denials", warden->log.denials);
        control_answer(warden, json_get_int(call, "ticket", 0), result, NULL);
        return 0;
}
