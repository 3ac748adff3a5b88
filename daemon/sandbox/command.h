/* One command of a session, from the keeper's order to its exec. Each has a link of its own to the warden, so
 * the keeper never holds an environment. */
#pragma once

#include "daemon/sandbox/sandbox.h"

/* The session ends with this one. */
#define MAIN_JOB 0

typedef struct Command {
        const Sandbox *sandbox;
        int64_t job;
        int link;
        int stdio[STREAMS];
        int terminal; /* its side of its pty, if it has one */
} Command;

/* From the warden's "spawn". */
Command command_from_order(const Sandbox *sandbox, json_object *order, FdList *fds);
void command_done(Command *command);

/* streams.c: gives every stream a file. If the order has a pty, makes it and sends the warden its other side.
 */
int command_open_streams(Command *command, json_object *order, Error *error);

/* leader.c: returns a child that ends as the command does. */
pid_t command_fork(Command *command, Error *error);
/* Makes this process such a child. */
void command_become(Command *command) __attribute__((noreturn));
/* Tells the warden of the wait status of `pid`. */
void command_report(const Sandbox *sandbox, int64_t job, pid_t pid, int status);
void signal_and_wake(pid_t target, int number);

/* standby.c */
typedef struct Standby {
        pid_t pid;
        int link; /* negative if there is none */
} Standby;

Standby standby_start(const Sandbox *sandbox);
/* Hands it a "spawn". Returns its pid, or -ESRCH if another process must be forked. */
pid_t standby_take(Standby *standby, json_object *order, const FdList *fds);

/* In the new process. */
void command_exec(const Command *command) __attribute__((noreturn));
