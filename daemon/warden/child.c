/* Init, from the warden's side, until the session is built. It is made before the request is read, so that
 * the guard's memory never holds the environment. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/common/process.h"
#include "daemon/warden/warden.h"

static int start(Warden *warden, int cgroup, Error *error) {
        Sandbox *sandbox = &warden->sandbox;
        int guard[2], keeper[2];

        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, guard) < 0 ||
            socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, keeper) < 0)
                return error_errno(error, errno, "cannot make the links");
        warden->guard_fd = guard[0];
        warden->keeper_fd = keeper[0];
        sandbox->site = &warden->site;
        sandbox->network = warden->own_network;
        sandbox->init_link = guard[1];
        sandbox->keeper_link = keeper[1];
        sandbox->egress_link = egress_take_guard_link(warden->egress);

        pid_t pid = process_fork(CLONE_NEWPID, cgroup, &warden->init_pidfd);
        if (pid == 0)
                _exit(init_main(sandbox));
        closep(&sandbox->init_link);
        closep(&sandbox->keeper_link);
        closep(&sandbox->egress_link);
        if (pid == -EAGAIN && cgroup >= 0)
                return error_set(error, ERROR_OVER_QUOTA,
                                 "your sessions have as many processes as quota.pids allows");
        return pid < 0 ? error_errno(error, pid, "cannot make a process") : 0;
}

/* Moving a process into a version 2 cgroup takes milliseconds, so there init must be born in it. */
static bool can_start_ahead(const Warden *warden) {
        return warden->site.cgroups.version != 2;
}

int child_start_ahead(Warden *warden, Error *error) {
        return can_start_ahead(warden) ? start(warden, -EBADF, error) : 0;
}

static int start_in_cgroup(Warden *warden, Error *error) {
        int r = limits_make_cgroups(warden, error);
        if (r < 0)
                return r;

        _cleanup_close_ int cgroup = cgroup_open(&warden->sandbox.cgroup, CONTROLLER_USAGE, NULL, O_PATH);
        return cgroup < 0 ? error_errno(error, cgroup, "cannot open the cgroup")
                          : start(warden, cgroup, error);
}

int child_assign(Warden *warden, Error *error) {
        _cleanup_json_ json_object *message = message_new("owner");

        json_set_text(message, "session", warden->session);
        json_set(message, "caller", json_object_get(json_get(warden->assignment, "caller")));

        int r = can_start_ahead(warden) ? 0 : start_in_cgroup(warden, error);
        return r < 0 ? r : child_tell(warden, message, NULL, error);
}

int child_admit(Warden *warden, Error *error) {
        _cleanup_json_ json_object *message = message_new("cgroup");
        FdList doors = {}; /* they stay the grip's */

        FOREACH_ARRAY(door, warden->grip.doors)
                if (*door >= 0 && can_start_ahead(warden))
                        fds_add(&doors, *door);
        return child_tell(warden, message, &doors, error);
}

int child_await(const Warden *warden, short events, Error *error) {
        bool rehearsing = warden->rehearsal.active;
        struct pollfd watched[] = { { warden->guard_fd, events },
                                    { warden->client },
                                    { WARDEN_LINK_FD, warden->order && !rehearsing ? POLLIN : POLLRDHUP } };

        /* The request is not a sign that the daemon has given up. A rehearsal knows of no client yet. */
        if (TEMP_FAILURE_RETRY(poll(watched, ELEMENTSOF(watched), rehearsing ? REHEARSAL_PATIENCE_MS : -1)) <
                    0 ||
            !watched[0].revents)
                return error_set(error, ERROR_CONFLICT, "the session was ended before its command started");
        return 0;
}

int child_tell(const Warden *warden, json_object *message, const FdList *fds, Error *error) {
        _cleanup_free_ char *text = xasprintf("%s\n", json_format(message));
        size_t length = strlen(text);
        int r = 0;

        for (size_t done = 0; r >= 0 && done < length;) {
                ssize_t sent = channel_write(warden->guard_fd, text + done, length - done,
                                             done == 0 ? fds : NULL, MSG_DONTWAIT);

                if (sent == -EPIPE || sent == -ECONNRESET)
                        break;
                if (sent >= 0)
                        done += (size_t) sent;
                else
                        r = sent == -EAGAIN ? child_await(warden, POLLOUT, error)
                                            : error_errno(error, (int) sent, "cannot reach init");
        }
        return r;
}
