/* Usage: floor calls|landlock COMMAND [ARGUMENT...]
 * Runs a command under one of the sandbox's mechanisms and nothing else, which shows the least that it costs.
 *
 *   calls      A supervisor performs the creating openat() and the futimens() that tar makes for each file.
 * It checks nothing, and takes the command's working folder and umask to be its own. landlock   Landlock
 * withholds the right to truncate, which it looks for at every open. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Later than the headers of Linux 6.1. A kernel that lacks them has no such cost, or no such gain. */
#define ACCESS_TRUNCATE (1U << 14)
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

static int check(long result, const char *what) {
        if (result < 0)
                err(EXIT_FAILURE, "%s", what);
        return (int) result;
}

static void withhold_truncation(void) {
        struct landlock_ruleset_attr attributes = { ACCESS_TRUNCATE };
        long ruleset = syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);

        if (ruleset >= 0 || errno != EINVAL)
                check(syscall(SYS_landlock_restrict_self, check(ruleset, "Landlock"), 0), "Landlock");
}

static int hand_over_calls(void) {
        struct sock_filter code[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_utimensat, 4, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 2),
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
                BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_CREAT, 1, 0),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        };

        return check(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                             &(struct sock_fprog){ sizeof(code) / sizeof(code[0]), code }),
                     "seccomp");
}

static void peek(const struct seccomp_notif *call, unsigned argument, void *buffer, size_t size) {
        struct iovec here = { buffer, size }, there = { (void *) call->data.args[argument], size };

        check(process_vm_readv((pid_t) call->pid, &here, 1, &there, 1, 0), "process_vm_readv");
}

static void serve_call(int listener, int command) {
        struct seccomp_notif call = {};

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
                return;

        struct seccomp_notif_resp response = { .id = call.id };
        const __u64 *arguments = call.data.args;
        if (call.data.nr == SYS_openat) {
                char path[256] = {};

                peek(&call, 1, path, sizeof(path) - 1);
                int fd = check(open(path, (int) arguments[2], (mode_t) arguments[3]), path);
                response.val =
                        check(ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD,
                                    &(struct seccomp_notif_addfd){ .id = call.id, .srcfd = (__u32) fd }),
                              "SECCOMP_IOCTL_NOTIF_ADDFD");
                close(fd);
        } else if (!arguments[1]) {
                struct timespec times[2];

                peek(&call, 2, times, sizeof(times));
                int fd = check(pidfd_getfd(command, (int) arguments[0], 0), "pidfd_getfd");
                check(futimens(fd, times), "futimens");
                close(fd);
        } else
                response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        check(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response), "SECCOMP_IOCTL_NOTIF_SEND");
}

static void on_exit_of_command(int signal) {
        int status;

        (void) signal;
        _exit(wait(&status) < 0 || status != 0);
}

/* Returns in the command's process. The two share their descriptors until the listener exists. */
static void start_supervisor(void) {
        int handover[2], listener;

        check(pipe2(handover, O_CLOEXEC), "pipe");
        signal(SIGCHLD, on_exit_of_command);
        pid_t pid = check(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0), "clone");
        if (pid == 0) {
                listener = hand_over_calls();
                check(unshare(CLONE_FILES), "unshare");
                check(write(handover[1], &listener, sizeof(listener)), "write");
                return;
        }
        check(read(handover[0], &listener, sizeof(listener)), "read");
        (void) ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
        for (int command = check(pidfd_open(pid, 0), "pidfd_open");;)
                serve_call(listener, command);
}

int main(int argc, char **argv) {
        check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
        if (argc > 2 && strcmp(argv[1], "calls") == 0)
                start_supervisor();
        else if (argc > 2 && strcmp(argv[1], "landlock") == 0)
                withhold_truncation();
        else
                errx(EXIT_FAILURE, "usage: floor calls|landlock COMMAND [ARGUMENT...]");
        execvp(argv[2], argv + 2);
        err(EXIT_FAILURE, "%s", argv[2]);
}
