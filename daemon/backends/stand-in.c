#include "daemon/backends/stand-in.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/backends/frame.h"
#include "daemon/common/last-words.h"
#include "daemon/common/process.h"
#include "proto/file.h"

#define EXIT_SANDBOX_FAILED 125
#define COPIER_STACK (256 * KIB)
#define WAKE_INTERVAL_MS 10

static bool same_file(int a, int b) {
        struct stat first, second;

        return fstat(a, &first) >= 0 && fstat(b, &second) >= 0 && first.st_dev == second.st_dev &&
               first.st_ino == second.st_ino;
}

/* Output and errors that go to one file share a lane, which keeps them in order. */
static Layout layout_of(const Command *command) {
        Layout layout = LAYOUT_LANE(COMMAND_CONTROL) | (command->job == MAIN_JOB ? LAYOUT_MAIN : 0) |
                        (command->terminal >= 0 ? LAYOUT_LANE(COMMAND_TERMINAL) : 0);

        for (int stream = 0; stream < STREAMS; stream++)
                if (!same_file(stream, command->terminal))
                        layout |= stream == STDERR_FILENO && same_file(stream, STDOUT_FILENO)
                                          ? LAYOUT_JOINED
                                          : LAYOUT_LANE(stream);
        return layout;
}

/* The guest's pty takes over this one's settings, and this one only carries bytes. */
static int hand_terminal_over(StandIn *stand_in) {
        if (tcgetattr(stand_in->terminal, &stand_in->order.modes) < 0 ||
            ioctl(stand_in->terminal, TIOCGWINSZ, &stand_in->order.window) < 0)
                return -errno;

        struct termios raw = stand_in->order.modes;
        cfmakeraw(&raw);
        return negative_errno(tcsetattr(stand_in->terminal, TCSANOW, &raw));
}

int stand_in_prepare(const Command *command, StandIn *ret, Error *error) {
        StandIn stand_in = { .terminal = command->terminal, .layout = layout_of(command) };
        int kept[] = { command->link, command->terminal, command->sandbox->bridge_link };

        prctl(PR_SET_NAME, "sandboxd-guest");

        int r = fd_close_others(kept, ELEMENTSOF(kept));
        if (r >= 0 && command->terminal >= 0)
                r = hand_terminal_over(&stand_in);
        for (CommandLane lane = 0; r >= 0 && lane < COMMAND_LANES; lane++) {
                int pair[2] = { -EBADF, -EBADF };

                if (stand_in.layout & LAYOUT_LANE(lane))
                        r = negative_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
                stand_in.lanes[lane] = pair[0];
                stand_in.theirs[lane] = pair[1];
        }
        if (r < 0)
                return error_errno(error, r, "cannot prepare the command's streams");
        *ret = stand_in;
        return 0;
}

/* A stream's flags are shared with the caller, so it cannot be made non-blocking. It gets a thread. */
typedef struct Copier {
        int from, to;
        bool inward;
        pthread_t thread;
} Copier;

/* The caller may have made it non-blocking, too. */
static bool may_retry(int fd, short events) {
        return errno == EINTR ||
               (errno == EAGAIN && (poll(&(struct pollfd){ fd, events }, 1, -1) >= 0 || errno == EINTR));
}

static bool write_whole(int fd, const uint8_t *data, size_t length) {
        for (size_t done = 0; done < length;) {
                ssize_t written = write(fd, data + done, length - done);

                if (written < 0 && !may_retry(fd, POLLOUT))
                        return false;
                done += written < 0 ? 0 : (size_t) written;
        }
        return true;
}

/* When one side ends, the other learns of it: a reader sees the end, and a writer gets EPIPE. The bridge
 * waits in poll(), which on a full socket reports nothing less than the shutdown of both directions. */
static void *copy(void *argument) {
        const Copier *copier = argument;
        uint8_t data[FRAME_PAYLOAD_MAX];
        ssize_t got;

        while ((got = read(copier->from, data, sizeof(data))) != 0)
                if (got < 0 ? !may_retry(copier->from, POLLIN) : !write_whole(copier->to, data, (size_t) got))
                        break;
        shutdown(copier->inward ? copier->to : copier->from, copier->inward ? SHUT_WR : SHUT_RDWR);

        int stream = copier->inward ? copier->from : copier->to;
        if (stream < STREAMS)
                close(stream);
        return NULL;
}

static int start_copiers(Copier *copiers, size_t count) {
        pthread_attr_t attributes;
        int r = 0;

        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, COPIER_STACK);
        for (Copier *copier = copiers; r == 0 && copier < copiers + count; copier++)
                if (copier->from >= 0 && copier->to >= 0)
                        r = pthread_create(&copier->thread, &attributes, copy, copier);
        pthread_attr_destroy(&attributes);
        return -r;
}

static int join_bridge(StandIn *stand_in, int link) {
        _cleanup_(fds_done) FdList fds = {};
        json_object *message = message_new("run");

        json_set_int(message, "layout", stand_in->layout);
        FOREACH_ARRAY(fd, stand_in->theirs)
                if (*fd >= 0)
                        fds_add(&fds, TAKE_FD(*fd));
        return message_send(link, message, &fds);
}

static size_t add_texts(Bytes *bytes, char **texts) {
        size_t count = 0;

        for (; texts[count]; count++)
                bytes_add(bytes, texts[count], strlen(texts[count]) + 1);
        return count;
}

static int send_order(StandIn *stand_in, const char *folder, char **arguments, char **variables) {
        _cleanup_(bytes_done) Bytes texts = {};
        Order *order = &stand_in->order;
        int control = stand_in->lanes[COMMAND_CONTROL];

        bytes_add(&texts, folder, strlen(folder) + 1);
        order->arguments = add_texts(&texts, arguments);
        order->variables = add_texts(&texts, variables);
        order->size = texts.length;
        clock_gettime(CLOCK_REALTIME, &order->clock);
        order->umask = umask(0);
        for (__rlimit_resource_t resource = 0; resource < RLIM_NLIMITS; resource++)
                getrlimit(resource, &order->limits[resource]);

        int r = fd_write_all(control, order, sizeof(*order));
        return r < 0 ? r : fd_write_all(control, bytes_front(&texts), texts.length);
}

/* Who a signal is meant for shows in where it comes from. The keeper and the terminal's leader, the only
 * senders with a pid here, signal the command's group; the terminal signals its foreground. */
static Note note_for(const StandIn *stand_in, const struct signalfd_siginfo *info) {
        struct winsize window;

        if (info->ssi_signo == SIGWINCH && ioctl(stand_in->terminal, TIOCGWINSZ, &window) >= 0)
                return (Note){ NOTE_RESIZE, (uint32_t) window.ws_row << 16 | window.ws_col };
        if (info->ssi_pid != 0 || info->ssi_signo == SIGCONT)
                return (Note){ NOTE_SIGNAL_GROUP, info->ssi_signo };
        return (Note){ info->ssi_code == SI_KERNEL && stand_in->terminal >= 0 ? NOTE_SIGNAL_FOREGROUND
                                                                              : NOTE_SIGNAL_PROCESS,
                       info->ssi_signo };
}

/* Not passed on: the SIGPIPE for a write of our own, and what a waker causes. */
static void forward_signal(const StandIn *stand_in, int signals) {
        struct signalfd_siginfo info;

        if (read(signals, &info, sizeof(info)) != sizeof(info) || (pid_t) info.ssi_pid == getpid() ||
            (info.ssi_signo == SIGCONT && info.ssi_code == SI_TKILL) ||
            (info.ssi_signo == SIGCHLD && info.ssi_code > 0))
                return;

        Note note = note_for(stand_in, &info);
        fd_write_all(stand_in->lanes[COMMAND_CONTROL], &note, sizeof(note));
}

static bool is_stop_signal(int number) {
        return number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* A process in the guest can continue or kill the command, so news on the lane must wake the stand-in. Its
 * stop discards a SIGCONT that comes a moment too soon, so this goes on until it is killed. */
static void wake_on_news(pid_t sleeper, int control) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == sleeper) {
                if (poll(&(struct pollfd){ control, POLLIN }, 1, -1) > 0)
                        tgkill(sleeper, sleeper, SIGCONT);
                poll(NULL, 0, WAKE_INTERVAL_MS);
        }
}

/* Returns false if there is news to attend to first. It does not stop if nothing could wake it. */
static bool stop(struct pollfd watched[static 2], int number) {
        pid_t self = getpid(), waker = fork();

        if (waker == 0) {
                wake_on_news(self, watched[1].fd);
                _exit(EXIT_SUCCESS);
        }
        if (waker < 0)
                return true;

        bool quiet = poll(watched, 2, 0) == 0;
        if (quiet)
                signal_suffer(number);
        kill(waker, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(waker, NULL, 0));
        return quiet;
}

/* Returns the command's last status, once the guest has closed the lane. Any bytes make some status. */
static int follow(const StandIn *stand_in, int signals) {
        struct pollfd watched[] = { { signals, POLLIN }, { stand_in->lanes[COMMAND_CONTROL], POLLIN } };
        int status = SIGKILL, due = 0; /* the signal to stop with */
        Note note;

        for (int ready;
             (ready = TEMP_FAILURE_RETRY(poll(watched, ELEMENTSOF(watched), due ? 0 : -1))) >= 0;) {
                if (ready == 0) {
                        due = stop(watched, due) ? 0 : due;
                        continue;
                }
                if (watched[0].revents)
                        forward_signal(stand_in, signals);
                if (!watched[1].revents)
                        continue;
                if (recv(watched[1].fd, &note, sizeof(note), MSG_WAITALL) != sizeof(note))
                        break;

                int heard = (int) (note.value & UINT16_MAX);
                if (WIFEXITED(heard) || WIFSIGNALED(heard))
                        status = heard;
                due = WIFSTOPPED(heard) && is_stop_signal(WSTOPSIG(heard)) ? WSTOPSIG(heard) : 0;
        }
        return status;
}

void stand_in_serve(const Command *command, StandIn *stand_in, const char *folder, char **arguments,
                    char **variables) {
        const int *lanes = stand_in->lanes;
        Copier copiers[] = { { STDIN_FILENO, lanes[COMMAND_STDIN], true },
                             { stand_in->terminal, lanes[COMMAND_TERMINAL], true },
                             { lanes[COMMAND_STDOUT], STDOUT_FILENO },
                             { lanes[COMMAND_STDERR], STDERR_FILENO },
                             { lanes[COMMAND_TERMINAL], stand_in->terminal } };
        sigset_t all;

        /* They are blocked since the keeper. */
        sigfillset(&all);

        int signals = negative_errno(signalfd(-1, &all, SFD_CLOEXEC));
        int r = signals < 0 ? signals : start_copiers(copiers, ELEMENTSOF(copiers));
        if (r >= 0)
                r = join_bridge(stand_in, command->sandbox->bridge_link);
        close(command->sandbox->bridge_link);
        last_words_to(-EBADF);
        close(command->link);
        if (r >= 0)
                r = send_order(stand_in, folder, arguments, variables);
        if (r < 0) {
                dprintf(STDERR_FILENO, "sbxctl: cannot hand the command to the guest: %s\n", strerror(-r));
                _exit(EXIT_SANDBOX_FAILED);
        }
        if (stand_in->layout & LAYOUT_JOINED)
                close(STDERR_FILENO);

        int status = follow(stand_in, signals);

        /* Whoever does not read the rest of the output can still end the command. */
        signals_reset();
        signal(SIGPIPE, SIG_IGN);
        FOREACH_ARRAY(copier, copiers)
                if (!copier->inward && copier->from >= 0)
                        pthread_join(copier->thread, NULL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){});
        process_end_as(WIFSIGNALED(status) && is_stop_signal(WTERMSIG(status)) ? SIGKILL : status);
}
