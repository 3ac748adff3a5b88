/* A listening socket on an event loop. */
#pragma once

#include <event2/event.h>

/* A member of its user's own struct. It lasts as long as the loop. */
typedef struct Listener Listener;
struct Listener {
        void (*accepted)(Listener *listener, int fd); /* takes the socket over */
        struct event *readable, *resume;
};

void listener_start(Listener *listener, struct event_base *events, int fd,
                    void (*accepted)(Listener *listener, int fd));
