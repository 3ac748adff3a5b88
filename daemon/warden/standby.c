#include "daemon/warden/standby.h"

#include <poll.h>
#include <sys/socket.h>

#include "daemon/backends/backend.h"
#include "daemon/sandbox/command.h"
#include "daemon/warden/warden.h"

/* It takes up one of the session's processes, which a tight limit would show. */
#define ROOMY_PIDS 1024

static int order_fork(Warden *warden, bool for_main, json_object *tty, Standby *ret) {
        FdList fds = {};
        int pair[2];

        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
                return -errno;

        _cleanup_close_ int ours = pair[0], theirs = pair[1];
        if (setsockopt(ours, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0)
                return -errno;

        json_object *order = message_new("spawn");
        *ret = (Standby){ TAKE_FD(ours), for_main ? MAIN_JOB : ++warden->last_serial };
        json_set_int(order, "job", ret->serial);
        if (tty)
                json_set(order, "tty", json_object_get(tty));
        message_put_fd(order, "link", &fds, TAKE_FD(theirs));
        link_send(&warden->keeper, order, &fds);
        return 0;
}

void standby_prepare_main(Warden *warden) {
        if (!warden->request.has_terminal)
                (void) order_fork(warden, true, NULL, &warden->standby);
}

static bool is_roomy(uint64_t limit) {
        return limit == 0 || limit >= ROOMY_PIDS;
}

void standby_prepare_exec(Warden *warden) {
        if (warden->standby.link < 0 && !warden->reason && warden->status < 0 &&
            !backend_has_guest(warden->policy) && is_roomy(warden->policy->limits.pids.value) &&
            is_roomy((uint64_t) json_get_int(warden->assignment, "pids", 0)))
                (void) order_fork(warden, false, NULL, &warden->standby);
}

int standby_take(Warden *warden, bool for_main, json_object *tty, Standby *ret, Error *error) {
        _cleanup_close_ int link = tty ? -EBADF : TAKE_FD(warden->standby.link);

        /* It says nothing until it is told, unless it has died or could not be forked. */
        if (link >= 0 && poll(&(struct pollfd){ link, POLLIN }, 1, 0) == 0) {
                *ret = (Standby){ TAKE_FD(link), warden->standby.serial };
                return 0;
        }

        int r = order_fork(warden, for_main, tty, ret);
        return r < 0 ? error_errno(error, r, "cannot make a link to the command") : 0;
}
