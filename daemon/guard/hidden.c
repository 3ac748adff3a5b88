#include "daemon/guard/hidden.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/fanotify.h>
#include <unistd.h>

#include "daemon/guard/mount-table.h"
#include "daemon/guard/permit.h"
#include "daemon/guard/workers.h"
#include "proto/file.h"

#define EXIT_GUARD_FAILED 125

static bool has_free_descriptor(void) {
        _cleanup_close_ int fd = dup(STDIN_FILENO);

        return fd >= 0;
}

static int group_new(Error *error) {
        int group = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_UNLIMITED_QUEUE | FAN_UNLIMITED_MARKS,
                                  O_RDONLY | O_NONBLOCK | O_CLOEXEC);

        if (group < 0 && errno == EMFILE && has_free_descriptor())
                return error_set(error, ERROR_OVER_QUOTA,
                                 "too many of your sessions hide files by name; the administrator can raise "
                                 "fs.fanotify.max_user_groups");
        return group < 0 ? error_errno(error, errno, "cannot hide files by name: fanotify") : group;
}

static int moved(const char *path, Error *error) {
        return error_set(error, ERROR_CONFLICT, "%.500s was moved while the session started; try again",
                         path);
}

static json_object *set_of_paths(const Mounts *mounts) {
        json_object *set = json_new_object();

        FOREACH_LIST(mount, mounts)
                json_set_bool(set, mount->path, true);
        return set;
}

static int watch_mount(int group, const Mount *mount, Error *error) {
        _cleanup_close_ int top = file_open(AT_FDCWD, mount->path, O_PATH, RESOLVE_NO_SYMLINKS);
        struct statx status;

        int r = top < 0 ? top : file_examine(top, &status);
        if (r == -ENOENT || r == -ENOTDIR || r == -ELOOP || (r >= 0 && status.stx_mnt_id != mount->id))
                return moved(mount->path, error);
        if (r >= 0)
                r = negative_errno(fanotify_mark(group, FAN_MARK_ADD | FAN_MARK_MOUNT,
                                                 FAN_OPEN_PERM | FAN_ONDIR, AT_FDCWD, fd_path(top).text));
        return r < 0 ? error_errno(error, r, "cannot hide files in %.500s", mount->path) : 0;
}

int guard_watch_opens(const PathRules *rules, int *ret, Error *error) {
        _cleanup_close_ int group = -EBADF;
        const Mounts *mounts;

        int r = mount_table_get(&mounts);
        if (r < 0)
                return error_errno(error, r, "cannot list the session's mounts");

        /* A mount moves when the host renames a folder above it. From here on the table makes up for that. */
        _cleanup_json_ json_object *mounted = set_of_paths(mounts);
        FOREACH_LIST(place, path_rules_places(rules))
                if ((place->kind == PLACE_READ || place->kind == PLACE_WRITE) &&
                    !json_get(mounted, place->path))
                        return moved(place->path, error);

        FOREACH_LIST(mount, mounts) {
                if (!path_rules_may_hide(rules, mount->path) || mount_is_covered(mounts, mount))
                        continue;
                if (group < 0)
                        group = group_new(error);
                r = group < 0 ? group : watch_mount(group, mount, error);
                if (r < 0)
                        return r;
        }
        *ret = TAKE_FD(group);
        return 0;
}

/* This thread must open nothing on the watched mounts, or it would wait for itself. */
static bool may_open(const Guard *guard, const struct fanotify_event_metadata *event) {
        struct statx status;
        Location location;

        if (file_examine(event->fd, &status) < 0 ||
            file_locate(guard, event->fd, &status, false, &location) < 0)
                return false;

        _cleanup_free_ char *path = location.path;
        if (!location.mount)
                return false;

        PathVerdict verdict = path_rules_decide(guard->setup.rules, path, ACCESS_READ);
        if (!verdict.allowed)
                permit_log_refusal(guard, event->pid, path, ACCESS_READ, &verdict);
        return verdict.allowed;
}

static void *answer_opens(void *argument) {
        const Guard *guard = argument;
        struct fanotify_event_metadata events[32];
        pid_t self = getpid();

        for (;;) {
                /* If the kernel cannot open an event's file for the guard, it denies that open itself. */
                ssize_t length = read(guard->setup.opens, events, sizeof(events));
                if (length < 0 && errno == EBADF)
                        _exit(EXIT_GUARD_FAILED);

                for (const struct fanotify_event_metadata *event = events; FAN_EVENT_OK(event, length);
                     event = FAN_EVENT_NEXT(event, length)) {
                        bool allowed = event->pid == self || may_open(guard, event);
                        struct fanotify_response response = { event->fd, allowed ? FAN_ALLOW : FAN_DENY };

                        /* The number only names the event. Held any longer, the file would stand in the way
                         * of the opener's lease. */
                        close(event->fd);
                        if (write(guard->setup.opens, &response, sizeof(response)) < 0 && errno != ENOENT)
                                _exit(EXIT_GUARD_FAILED);
                }
        }
}

int hidden_start(Guard *guard, Error *error) {
        pthread_t thread;

        int r = guard->setup.opens < 0 ? 0 : thread_start(answer_opens, guard, &thread);
        return r < 0 ? error_errno(error, r, "cannot start a thread, for lack of memory or processes") : 0;
}
