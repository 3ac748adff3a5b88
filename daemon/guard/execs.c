/* The kernel reads the path and the arguments again after the guard has, so these records are advisory. */
#include <fcntl.h>

#include "daemon/guard/callers.h"
#include "daemon/guard/handlers.h"
#include "daemon/guard/records.h"
#include "daemon/guard/target.h"

#define LOGGED_ARGUMENTS_MAX 256
#define LOGGED_BYTES_MAX (8 * KIB)

/* A copy of some of the caller's memory. Arguments tend to lie side by side, so one read serves many. */
typedef struct Window {
        uint64_t address; /* a multiple of its size */
        bool filled;
        char bytes[4 * KIB]; /* divides every page size */
} Window;

/* Copies `size` bytes, or with `string`, stops after a NUL. Returns how many it copied. */
static ssize_t window_read(Window *window, const Call *call, uint64_t address, char *buffer, size_t size,
                           bool string) {
        size_t done = 0;

        while (done < size && !(string && done > 0 && buffer[done - 1] == '\0')) {
                size_t offset = (address + done) % sizeof(window->bytes);
                uint64_t start = address + done - offset;

                if (!window->filled || window->address != start) {
                        window->address = start;
                        window->filled = call_read(call, start, window->bytes, sizeof(window->bytes)) >= 0;
                }
                if (!window->filled)
                        return -EFAULT;
                buffer[done++] = window->bytes[offset];
        }
        return (ssize_t) done;
}

/* Returns whether `argv` got them all. */
static bool read_arguments(const Call *call, uint64_t vector, json_object *argv) {
        Window pointers = {}, strings = {};
        char text[LOGGED_BYTES_MAX + 1];
        size_t room = LOGGED_BYTES_MAX;

        for (size_t i = 0; i < LOGGED_ARGUMENTS_MAX && room > 0; i++, vector += sizeof(uint64_t)) {
                uint64_t address = 0;

                if (window_read(&pointers, call, vector, (char *) &address, sizeof(address), false) < 0 ||
                    !address)
                        return true;

                ssize_t size = window_read(&strings, call, address, text, room, true);
                if (size <= 0)
                        return false;
                text[size] = '\0';
                json_append(argv, json_new_bytes(text));
                if (text[size - 1] != '\0')
                        return false;
                room -= (size_t) size;
        }
        return false;
}

static Answer handle_exec(const Call *call) {
        _cleanup_target_ Target program = TARGET_EMPTY;
        const uint64_t *arguments = call->arguments;

        /* A search along $PATH tries many names that lead to nothing. */
        if (target_read_existing(call, (int) arguments[0], arguments[1], (int) arguments[4], &program) < 0 ||
            !S_ISREG(program.status.stx_mode) || !(program.status.stx_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
                return ANSWER_CONTINUE;

        json_object *record = audit_record("exec"), *argv = json_new_array();
        json_set_int(record, "pid", caller_pid(call));
        json_set_bytes(record, "path", program.path);
        json_set(record, "argv", argv);
        if (!read_arguments(call, arguments[2], argv))
                json_set_bool(record, "truncated", true);
        records_add(call->guard->records, record);
        return ANSWER_CONTINUE;
}

const CallHandler exec_handlers[] = {
        { { "execve" }, handle_exec, { AT_FDCWD, ARGUMENT(0), ARGUMENT(1) } },
        { { "execveat" }, handle_exec, ARGUMENTS_AS_GIVEN },
        {},
};
