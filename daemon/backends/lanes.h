/* Many byte streams on one. A lane joins a descriptor on the host to one in the guest. Each direction has its
 * own credit, so that a reader that stalls holds up only its own lane, and a peer cannot fill our memory. */
#pragma once

#include <poll.h>

#include "daemon/backends/frame.h"

#define LANE_WINDOW (256 * KIB)
#define LANES_MAX 16384
/* Set in the numbers that the guest chooses. */
#define LANE_OF_GUEST (UINT32_C(1) << 31)

typedef enum LaneUse {
        LANE_READ = 1 << 0,  /* what the descriptor yields is sent */
        LANE_WRITE = 1 << 1, /* what arrives is written to it */
        LANE_BOTH = LANE_READ | LANE_WRITE,
} LaneUse;

typedef struct Lane {
        uint32_t id;
        int fd;
        bool reading, writing;
        size_t credit;    /* how much we may still send */
        size_t owed;      /* how much was written since the peer last got credit */
        Bytes arrived;    /* still to be written */
        bool peer_ended;  /* nothing follows that */
        size_t last_read; /* if not 0: at most so much more is read, and only what is there already */
        bool discarding;  /* the lane has ended, and the descriptor is read for its writers' sake */
} Lane;

typedef struct Lanes Lanes;
struct Lanes {
        int input, output; /* the channel; borrowed, and non-blocking */
        /* Gets the frames that are not about an open lane. A negative result ends the channel. */
        int (*handle)(Lanes *lanes, const Frame *frame);
        /* May take bytes out of what has arrived for a lane, and returns how many are left. May be NULL. */
        size_t (*sift)(Lanes *lanes, const Lane *lane, uint8_t *data, size_t length);

        Bytes received, unsent;
        Lane *items;
        size_t count;
};

void lanes_done(Lanes *lanes);

void lanes_send(Lanes *lanes, FrameType type, uint32_t lane, uint32_t value);

/* Takes `fd` over and makes it non-blocking. If it is negative, or there are too many lanes, the peer sees
 * the lane closed. -EBADMSG if the number is in use. */
int lanes_add(Lanes *lanes, uint32_t id, int fd, LaneUse use);
/* Sends what the descriptor holds now and ends the lane, though other processes may still write to it. */
void lanes_finish(Lanes *lanes, uint32_t id);

/* Acts on bytes from the peer. -EBADMSG if they break the protocol. */
int lanes_receive(Lanes *lanes, const void *data, size_t length);

/* Waits for the channel, the lanes or the `others`, whose revents it sets, and serves the first two. -EPIPE
 * once the channel is closed. */
int lanes_serve(Lanes *lanes, struct pollfd *others, size_t count, int timeout_ms);
