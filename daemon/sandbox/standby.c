/* A rehearsed session has the process for its command forked ahead too. */
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/sandbox/command.h"

static void stand_by(const Sandbox *sandbox, int link) {
        json_object *order;
        FdList fds = {};
        Error error;

        if (channel_receive(link, &order, &fds) < 0)
                _exit(EXIT_FAILURE);

        Command command = command_from_order(sandbox, order, &fds);
        if (command_open_streams(&command, order, &error) >= 0)
                command_become(&command);
        message_send(command.link, message_failure(&error), NULL);
        _exit(EXIT_FAILURE);
}

Standby standby_start(const Sandbox *sandbox) {
        int pair[2];

        if (!json_get_bool(sandbox->plan, "rehearsal") ||
            socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
                return (Standby){ .link = -EBADF };

        _cleanup_close_ int ours = pair[0], theirs = pair[1];
        pid_t pid = fork();
        if (pid == 0) {
                closep(&ours);
                stand_by(sandbox, theirs);
        }
        return (Standby){ pid, pid < 0 ? -EBADF : TAKE_FD(ours) };
}

pid_t standby_take(Standby *standby, json_object *order, const FdList *fds) {
        _cleanup_close_ int link = TAKE_FD(standby->link);

        return link < 0 || channel_send(link, order, fds) < 0 ? -ESRCH : standby->pid;
}
