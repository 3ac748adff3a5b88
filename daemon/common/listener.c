#include "daemon/common/listener.h"

#include <sys/socket.h>

#include "daemon/common/link.h"

#define BACK_OFF_MS 100

static void on_readable(evutil_socket_t socket, _unused_ short what, void *argument) {
        Listener *listener = argument;

        int fd = accept4(socket, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0)
                listener->accepted(listener, fd);
        else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
                /* Out of descriptors, the socket stays readable. */
                event_del(listener->readable);
                timer_set(listener->resume, BACK_OFF_MS);
        }
}

static void on_resume(_unused_ evutil_socket_t fd, _unused_ short what, void *argument) {
        event_add(((Listener *) argument)->readable, NULL);
}

void listener_start(Listener *listener, struct event_base *events, int fd,
                    void (*accepted)(Listener *listener, int fd)) {
        *listener = (Listener){ accepted,
                                must(event_new(events, fd, EV_READ | EV_PERSIST, on_readable, listener)),
                                must(evtimer_new(events, on_resume, listener)) };
        event_add(listener->readable, NULL);
}
