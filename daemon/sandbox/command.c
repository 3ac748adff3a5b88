/* The last steps before the caller's program runs. Its environment is only data until the exec. */
#include "daemon/sandbox/command.h"

#include <sys/stat.h>
#include <unistd.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/stand-in.h"
#include "daemon/common/last-words.h"
#include "daemon/common/process.h"
#include "daemon/common/steps.h"
#include "daemon/sandbox/identity.h"

typedef struct Launch {
        const Command *command;
        json_object *order;
        char **arguments, **variables;
        Caller caller;
        StandIn stand_in;
} Launch;

static char **vector_of(json_object *array) {
        char **vector = must(calloc(json_length(array) + 1, sizeof(char *)));

        for (size_t i = 0; i < json_length(array); i++)
                vector[i] = json_to_bytes(json_object_array_get_idx(array, i));
        return vector;
}

static int read_command(Launch *launch, Error *error) {
        launch->arguments = vector_of(json_get(launch->order, "argv"));
        launch->variables = vector_of(json_get(launch->order, "env"));
        umask((mode_t) json_get_int(launch->order, "umask", 0077));
        return caller_from_json(json_get(launch->order, "caller"), &launch->caller, error);
}

static int enter_folder(Launch *launch, Error *error) {
        _cleanup_free_ char *cwd = json_to_bytes(json_get(launch->order, "cwd"));

        if (chdir(cwd) < 0)
                return error_set(
                        error, ERROR_INVALID,
                        "cannot start in %s: %s; it must exist, and the policy must let the session read it",
                        cwd, strerror(errno));
        return 0;
}

static int become_job(Launch *launch, Error *error) {
        const Command *command = launch->command;

        if (setpgid(0, 0) < 0 || (command->terminal >= 0 && tcsetpgrp(command->terminal, getpid()) < 0))
                return error_errno(error, errno, "cannot lead a process group");
        for (int stream = 0; stream < STREAMS; stream++)
                if (dup2(command->stdio[stream], stream) < 0)
                        return error_errno(error, errno, "cannot give the command its streams");
        return 0;
}

/* The warden takes the pidfd and writes the record meanwhile. The kernel adds our pid as the warden sees it.
 */
static int await_go(Launch *launch, Error *error) {
        json_object *ready = message_new("ready"), *go;

        json_set_int(ready, "pid", getpid());

        int r = identity_inherit_limits(&launch->caller, error);
        if (r < 0)
                return r;
        r = message_send(launch->command->link, ready, NULL);
        return r < 0 ? error_errno(error, r, "cannot reach the warden")
                     : message_expect(launch->command->link, "go", &go, NULL, error);
}

static int prepare_stand_in(Launch *launch, Error *error) {
        return backend_has_guest(launch->command->sandbox->policy)
                       ? stand_in_prepare(launch->command, &launch->stand_in, error)
                       : 0;
}

static int become_caller(Launch *launch, Error *error) {
        return identity_settle(launch->command->sandbox->caller, error);
}

static const struct {
        const char *name;
        int (*run)(Launch *launch, Error *error);
} steps[] = {
        { "read the command", read_command },   { "enter the working folder", enter_folder },
        { "become a job", become_job },         { "prepare the stand-in", prepare_stand_in },
        { "become the caller", become_caller }, { "start the command", await_go },
};

void command_exec(const Command *command) {
        Launch launch = { command, command->order };
        Error error;

        last_words_to(command->link);
        if (STEPS_RUN(steps, &launch, command->sandbox->site->failing_step, &error) < 0) {
                message_send(command->link, message_failure(&error), NULL);
                _exit(EXIT_FAILURE);
        }
        if (backend_has_guest(command->sandbox->policy))
                stand_in_serve(command, &launch.stand_in, json_to_bytes(json_get(launch.order, "cwd")),
                               launch.arguments, launch.variables);
        process_exec(launch.arguments, launch.variables);
}
