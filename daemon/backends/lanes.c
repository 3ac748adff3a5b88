#include "daemon/backends/lanes.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* Past the first, lanes are not read. Only a peer that asks and never listens reaches the second. */
#define UNSENT_ENOUGH (256 * KIB)
#define UNSENT_MAX (16 * MIB)
/* The most that a pipe can hold, unless root enlarges it. */
#define PIPE_SIZE_MAX MIB

static void lane_done(Lane *lane) {
        closep(&lane->fd);
        bytes_done(&lane->arrived);
}

void lanes_done(Lanes *lanes) {
        FOREACH_LIST(lane, lanes)
                lane_done(lane);
        free(TAKE_PTR(lanes->items));
        lanes->count = 0;
        bytes_done(&lanes->received);
        bytes_done(&lanes->unsent);
}

void lanes_send(Lanes *lanes, FrameType type, uint32_t lane, uint32_t value) {
        frame_encode(&(Frame){ type, lane, value }, &lanes->unsent);
}

static Lane *lane_find(const Lanes *lanes, uint32_t id) {
        FOREACH_LIST(lane, lanes)
                if (lane->id == id)
                        return lane;
        return NULL;
}

int lanes_add(Lanes *lanes, uint32_t id, int fd, LaneUse use) {
        _cleanup_close_ int owned = fd;

        if (lane_find(lanes, id))
                return -EBADMSG;
        if (fd < 0 || lanes->count >= LANES_MAX || fcntl(fd, F_SETFL, O_NONBLOCK) < 0) {
                lanes_send(lanes, FRAME_STOP, id, 0);
                lanes_send(lanes, FRAME_END, id, 0);
                return 0;
        }
        LIST_APPEND(lanes) = (Lane){ id, TAKE_FD(owned), use & LANE_READ, use & LANE_WRITE, LANE_WINDOW };
        return 0;
}

/* A descriptor that is no socket has one direction, or like a pty cannot be half closed. */
static void stop_writing(Lane *lane) {
        lane->writing = false;
        bytes_done(&lane->arrived);
        shutdown(lane->fd, SHUT_WR);
}

void lanes_finish(Lanes *lanes, uint32_t id) {
        Lane *lane = lane_find(lanes, id);

        if (!lane)
                return;
        lane->last_read = PIPE_SIZE_MAX;
        if (lane->writing) {
                stop_writing(lane);
                lanes_send(lanes, FRAME_STOP, id, 0);
        }
}

static void lane_write(Lanes *lanes, Lane *lane) {
        ssize_t written = lane->arrived.length > 0
                                  ? write(lane->fd, bytes_front(&lane->arrived), lane->arrived.length)
                                  : 0;

        if (written < 0 && errno != EAGAIN) {
                stop_writing(lane);
                lanes_send(lanes, FRAME_STOP, lane->id, 0);
        }
        if (written < 0)
                return;
        bytes_drop(&lane->arrived, (size_t) written);
        lane->owed += (size_t) written;
        if (lane->peer_ended && lane->arrived.length == 0)
                stop_writing(lane);
        else if (lane->owed >= LANE_WINDOW / 4)
                lanes_send(lanes, FRAME_CREDIT, lane->id, (uint32_t) TAKE(lane->owed, 0));
}

static bool may_read(const Lanes *lanes, const Lane *lane) {
        return lane->discarding ||
               (lane->reading && lane->credit > 0 && lanes->unsent.length < UNSENT_ENOUGH);
}

static void lane_read(Lanes *lanes, Lane *lane) {
        uint8_t data[FRAME_PAYLOAD_MAX];

        ssize_t got = read(lane->fd, data, lane->discarding ? sizeof(data) : MIN(sizeof(data), lane->credit));
        size_t length = got > 0 ? (size_t) got : 0;
        bool closed = got == 0 || (got < 0 && errno != EAGAIN);

        if (lane->discarding) {
                lane->discarding = !closed;
                return;
        }
        if (length > 0)
                frame_encode(&(Frame){ FRAME_DATA, lane->id, 0, data, length }, &lanes->unsent);
        lane->credit -= length;
        if (closed || (lane->last_read > 0 && (length == 0 || length >= lane->last_read))) {
                lane->reading = false;
                lane->discarding = !closed;
                lanes_send(lanes, FRAME_END, lane->id, 0);
        } else if (lane->last_read > 0)
                lane->last_read -= length;
}

/* What is taken out counts as written. */
static void lane_sift(Lanes *lanes, Lane *lane, size_t length) {
        Bytes *arrived = &lane->arrived;
        size_t kept =
                lanes->sift(lanes, lane, arrived->data + arrived->start + arrived->length - length, length);

        arrived->length -= length - kept;
        lane->owed += length - kept;
}

static int lane_receive(Lanes *lanes, Lane *lane, const Frame *frame) {
        if (frame->type == FRAME_CREDIT) {
                if (frame->value > LANE_WINDOW - lane->credit)
                        return -EBADMSG;
                lane->credit += frame->value;
        } else if (frame->type == FRAME_STOP) {
                lane->reading = false;
                shutdown(lane->fd, SHUT_RD);
        } else if (lane->writing) {
                if (lane->peer_ended || lane->arrived.length + lane->owed + frame->length > LANE_WINDOW)
                        return -EBADMSG;
                lane->peer_ended = frame->type == FRAME_END;
                bytes_add(&lane->arrived, frame->payload, frame->length);
                if (lanes->sift && frame->length > 0)
                        lane_sift(lanes, lane, frame->length);
                lane_write(lanes, lane);
        }
        return 0;
}

static int dispatch(Lanes *lanes, const Frame *frame) {
        if (frame->type > FRAME_CREDIT)
                return lanes->handle(lanes, frame);

        /* A frame can cross with the end of its lane. */
        Lane *lane = lane_find(lanes, frame->lane);
        return lane ? lane_receive(lanes, lane, frame) : 0;
}

int lanes_receive(Lanes *lanes, const void *data, size_t length) {
        Frame frame;
        int size;

        bytes_add(&lanes->received, data, length);
        while ((size = frame_decode(bytes_front(&lanes->received), lanes->received.length, &frame)) > 0) {
                int r = dispatch(lanes, &frame);

                if (r < 0)
                        return r;
                bytes_drop(&lanes->received, (size_t) size);
        }
        return lanes->unsent.length > UNSENT_MAX ? -EBADMSG : size;
}

static int channel_read(Lanes *lanes) {
        uint8_t data[FRAME_PAYLOAD_MAX];

        ssize_t got = read(lanes->input, data, sizeof(data));
        if (got <= 0)
                return got < 0 && errno == EAGAIN ? 0 : -EPIPE;
        return lanes_receive(lanes, data, (size_t) got);
}

static int channel_flush(Lanes *lanes) {
        if (lanes->unsent.length == 0)
                return 0;

        ssize_t written = write(lanes->output, bytes_front(&lanes->unsent), lanes->unsent.length);
        if (written < 0)
                return errno == EAGAIN ? 0 : -EPIPE;
        bytes_drop(&lanes->unsent, (size_t) written);
        return 0;
}

static void close_ended(Lanes *lanes) {
        for (size_t i = lanes->count; i-- > 0;) {
                Lane *lane = &lanes->items[i];

                if (lane->reading || lane->writing || lane->discarding)
                        continue;
                lane_done(lane);
                *lane = lanes->items[--lanes->count];
        }
}

static bool is_finishing(const Lanes *lanes, const Lane *lane) {
        return lane->last_read > 0 && lane->reading && may_read(lanes, lane);
}

/* A hang-up is reported whatever is asked for, so a descriptor that we cannot serve now is left out. */
static struct pollfd watch(int fd, bool to_read, bool to_write) {
        return (struct pollfd){ to_read || to_write ? fd : -1,
                                (short) ((to_read ? POLLIN : 0) | (to_write ? POLLOUT : 0)) };
}

int lanes_serve(Lanes *lanes, struct pollfd *others, size_t count, int timeout_ms) {
        int r = channel_flush(lanes);
        if (r < 0)
                return r;
        close_ended(lanes);

        size_t open = lanes->count;
        _cleanup_free_ struct pollfd *watched = must(calloc(open + count + 2, sizeof(*watched)));
        struct pollfd *channel = watched + open + count;

        for (size_t i = 0; i < open; i++) {
                const Lane *lane = &lanes->items[i];

                watched[i] = watch(lane->fd, may_read(lanes, lane), lane->arrived.length > 0);
                timeout_ms = is_finishing(lanes, lane) ? 0 : timeout_ms;
        }
        for (size_t i = 0; i < count; i++)
                watched[open + i] = others[i];
        channel[0] = watch(lanes->input, true, false);
        channel[1] = watch(lanes->output, false, lanes->unsent.length > 0);
        if (poll(watched, open + count + 2, timeout_ms) < 0 && errno != EINTR)
                return -errno;

        for (size_t i = 0; i < count; i++)
                others[i].revents = watched[open + i].revents;
        for (size_t i = 0; i < open; i++) {
                Lane *lane = &lanes->items[i];

                if (watched[i].revents && lane->arrived.length > 0)
                        lane_write(lanes, lane);
                if ((watched[i].revents && may_read(lanes, lane)) || is_finishing(lanes, lane))
                        lane_read(lanes, lane);
        }
        return channel[0].revents ? channel_read(lanes) : 0;
}
