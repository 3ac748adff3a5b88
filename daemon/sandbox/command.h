/* One command of a session, from the keeper's order to its exec. Each has a link of its own to the warden, so
 * the keeper never holds an environment or a stream. */
#pragma once

#include "daemon/sandbox/sandbox.h"

/* The session ends with this one. */
#define MAIN_JOB 0

typedef struct Command {
        const Sandbox *sandbox;
        int64_t job;
        int link;
        json_object *order; /* the warden's "command" */
        int stdio[STREAMS];
        int terminal; /* its side of its pty, if it has one */
} Command;

void command_done(Command *command);

/* streams.c: makes a pty, and sends the warden its other side. Only the keeper can: before Linux has Landlock
 * for Unix sockets, the guard sends for every other process, and cannot read one that is shielded. */
int command_open_terminal(Command *command, json_object *wanted, Error *error);
/* Gives every stream a file, from `fds` if the order has one there. */
int command_open_streams(Command *command, FdList *fds, Error *error);

/* leader.c: returns a child that waits for its order, and ends as that command does. */
pid_t command_fork(Command *command, Error *error);
/* Tells the warden of the wait status of `pid`. */
void command_report(const Sandbox *sandbox, int64_t job, pid_t pid, int status);
void signal_and_wake(pid_t target, int number);

/* In the new process. */
void command_exec(const Command *command) __attribute__((noreturn));
