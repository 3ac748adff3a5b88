/* The process that takes a command's place on the host while the command runs in a guest. It carries streams,
 * signals and the terminal's size across, and stops and ends as the command does. */
#pragma once

#include "daemon/backends/order.h"
#include "daemon/sandbox/command.h"

typedef struct StandIn {
        Order order;
        int terminal;
        int lanes[COMMAND_LANES]; /* our ends; negative for those that the command lacks */
        int theirs[COMMAND_LANES];
        Layout layout;
} StandIn;

/* A step of the command's, once it has its standard streams and before it becomes the caller. */
int stand_in_prepare(const Command *command, StandIn *ret, Error *error);

/* In place of the exec. */
void stand_in_serve(const Command *command, StandIn *stand_in, const char *folder, char **arguments,
                    char **variables) __attribute__((noreturn));
