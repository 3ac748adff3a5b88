#include "daemon/common/process.h"

#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/text.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

pid_t process_fork(uint64_t flags, int cgroup, int *ret_pidfd) {
        int *thread_id = NULL;

        /* The C library keeps a thread's id at this address, and its own fork() has the kernel update it. */
        if (prctl(PR_GET_TID_ADDRESS, &thread_id) < 0)
                return -errno;

        struct clone_args arguments = {
                .flags = flags | CLONE_PIDFD | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID |
                         (cgroup >= 0 ? CLONE_INTO_CGROUP : 0),
                .pidfd = (uintptr_t) ret_pidfd,
                .child_tid = (uintptr_t) thread_id,
                .exit_signal = SIGCHLD,
                .cgroup = cgroup >= 0 ? (uint64_t) cgroup : 0,
        };
        return negative_errno(syscall(SYS_clone3, &arguments, sizeof(arguments)));
}

void signals_reset(void) {
        sigset_t none;

        /* posix_spawn() leaves the C library's own two signals ignored, and sigaction() refuses to touch
         * them. All zeros is SIG_DFL in every architecture's layout. */
        for (int number = 1; number < NSIG; number++)
                syscall(SYS_rt_sigaction, number, (uint64_t[4]){}, NULL, sizeof(uint64_t));
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
}

void signal_suffer(int number) {
        sigset_t one, before;

        sigemptyset(&one);
        sigaddset(&one, number);
        signal(number, SIG_DFL);
        kill(getpid(), number);
        sigprocmask(SIG_UNBLOCK, &one, &before);
        sigprocmask(SIG_SETMASK, &before, NULL);
}

/* Speaks as a shell does, and on the command's own standard error. */
static int explain_failure(const char *program, int code) {
        _cleanup_free_ char *name = text_escape(program);
        bool missing = code == ENOENT || code == ENOTDIR;

        dprintf(STDERR_FILENO, "sbxctl: %s: %s\n", name,
                missing && !strchr(program, '/') ? "command not found" : strerror(code));
        return missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

void process_exec(char **arguments, char **variables) {
        signals_reset();
        environ = variables;
        execvp(arguments[0], arguments);
        _exit(explain_failure(arguments[0], errno));
}

void process_end_as(int status) {
        if (WIFSIGNALED(status))
                signal_suffer(WTERMSIG(status));
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

bool process_is_childless(void) {
        siginfo_t ignored;

        return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0;
}
