#include "daemon/drafts/transfer.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/drafts/ledger.h"
#include "daemon/drafts/owner.h"
#include "proto/file.h"

typedef struct Transfer {
        Changes *changes;
        const Vet *vet;
        uid_t caller;
        json_object
                *in_place; /* by inode_key() in the new tree: a name that the old tree has for that file */
} Transfer;

/* A copy of someone else's program must not run as the caller. */
static mode_t mode_to_give(const struct stat *model, uid_t caller) {
        return model->st_mode & (model->st_uid == caller || S_ISDIR(model->st_mode) ? ALLPERMS : ACCESSPERMS);
}

static int give_attributes(int from, const struct stat *model, int to, uid_t caller) {
        FdPath path = fd_path(to);

        /* The group may be one that the caller is not in. */
        if (fchownat(to, "", (uid_t) -1, model->st_gid, AT_EMPTY_PATH) < 0 && errno != EPERM &&
            errno != EINVAL)
                return -errno;

        int r = xattrs_copy(from, to, "user.") ?: xattrs_copy(from, to, "system.posix_acl_");
        if (r >= 0 && !S_ISLNK(model->st_mode))
                r = negative_errno(chmod(path.text, mode_to_give(model, caller)));
        return r < 0 ? r
                     : negative_errno(utimensat(AT_FDCWD, path.text,
                                                (struct timespec[]){ model->st_atim, model->st_mtim }, 0));
}

static int give_attributes_at(int top, const char *path, const struct stat *model, int parent,
                              const char *name, uid_t caller) {
        _cleanup_close_ int from = beneath_open(top, path, O_PATH), to = beneath_open(parent, name, O_PATH);

        return from < 0 ? from : to < 0 ? to : give_attributes(from, model, to, caller);
}

/* Makes `name` a copy of what is at `path`, which is no folder. */
static int make_copy(int top, const char *path, const struct stat *model, int parent, const char *name,
                     uid_t caller) {
        _cleanup_close_ int from = -EBADF, to = -EBADF;
        _cleanup_free_ char *target = NULL;
        int r;

        if (S_ISREG(model->st_mode)) {
                if ((from = beneath_open_file(top, path)) < 0)
                        return from;
                to = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
                r = to < 0 ? -errno : content_copy(from, to);
        } else if (!S_ISLNK(model->st_mode))
                r = negative_errno(mknodat(parent, name, (model->st_mode & S_IFMT) | 0600, model->st_rdev));
        else if ((r = beneath_read_link(top, path, &target)) >= 0)
                r = negative_errno(symlinkat(target, parent, name));
        return r < 0 ? r : give_attributes_at(top, path, model, parent, name, caller);
}

static int make_link(int top, const char *path, int parent, const char *name) {
        const char *last = NULL;
        _cleanup_close_ int folder = beneath_open_parent(top, path, &last);

        return folder < 0 ? folder : negative_errno(linkat(folder, last, parent, name, 0));
}

static void note_in_place(Transfer *transfer, const Pair *pair) {
        _cleanup_free_ char *key = inode_key(&pair->new);

        if (S_ISREG(pair->new.st_mode) && pair->new.st_nlink > 1)
                json_set(transfer->in_place, key, must(json_object_new_string(pair->path)));
}

/* The last look at the host, as short before the act as can be. */
static int check_unchanged(const Transfer *transfer, Pair *pair) {
        struct stat now;

        int r = path_examine(transfer->changes->old, pair->path, &now);
        if (r < 0 || status_unchanged(&pair->old, &now))
                return r;
        pair_obstruct(pair, OBSTACLE_CONFLICT, xstrdup("it was changed just now"));
        return -ESTALE;
}

static int remove_old(const Transfer *transfer, Pair *pair, int parent, const char *name) {
        int r = transfer->vet ? vet_removal(transfer->vet, pair, parent) : 0;

        if (r < 0 || (r = check_unchanged(transfer, pair)) < 0)
                return r;
        if (S_ISDIR(pair->old.st_mode)) {
                _cleanup_close_ int folder = beneath_open(parent, name, O_PATH | O_DIRECTORY);

                unlinkat(folder, transfer->changes->reserved, 0);
        }
        if (unlinkat(parent, name, S_ISDIR(pair->old.st_mode) ? AT_REMOVEDIR : 0) < 0) {
                if (errno != ENOTEMPTY)
                        return -errno;
                pair_obstruct(pair, OBSTACLE_CONFLICT, xstrdup("the folder holds something that stays"));
                return -ENOTEMPTY;
        }
        pair->old = (struct stat){};
        return 0;
}

static int put_file(Transfer *transfer, Pair *pair, int parent, const char *name) {
        const Changes *changes = transfer->changes;
        _cleanup_free_ char *key = inode_key(&pair->new);
        const char *twin = json_get_string(transfer->in_place, key), *staged = changes->reserved;

        int r = beneath_remove(parent, staged);
        if (r >= 0 && (!twin || make_link(changes->old, twin, parent, staged) < 0))
                r = make_copy(changes->new, pair->path, &pair->new, parent, staged, transfer->caller);
        if (r >= 0 && transfer->vet)
                r = vet_arrival(transfer->vet, pair, parent, staged);
        if (r >= 0)
                r = check_unchanged(transfer, pair);
        if (r >= 0)
                r = negative_errno(renameat(parent, staged, parent, name));
        if (r < 0)
                unlinkat(parent, staged, 0);
        return r;
}

/* Only the second goes from the top down. */
typedef enum Pass {
        PASS_CLEAR,
        PASS_PUT,
        PASS_DELETE,
        PASS_FOLDERS, /* their modes, which may forbid filling them */
} Pass;

static bool is_due(const Pair *pair, Pass pass) {
        if (!pair->selected || pair->done || pair->obstacle != OBSTACLE_NONE)
                return false;
        switch (pass) {
        case PASS_CLEAR:
                return pair->in_the_way;
        case PASS_PUT:
                return pair->new.st_mode != 0 && !S_ISDIR(pair->old.st_mode);
        case PASS_DELETE:
                return pair->new.st_mode == 0;
        default:
                return true;
        }
}

static void find_what_is_in_the_way(Changes *changes) {
        const char *above = NULL;

        FOREACH_LIST(pair, changes) {
                if (pair->old.st_mode &&
                    pair->new.st_mode &&S_ISDIR(pair->old.st_mode) != S_ISDIR(pair->new.st_mode))
                        above = pair->path;
                pair->in_the_way = pair->old.st_mode && above && path_within(pair->path, above);
        }
}

/* Half a rename would leave the file nowhere but in the draft. */
static void keep_former_names(Changes *changes) {
        _cleanup_json_ json_object *refused = json_new_object();

        FOREACH_LIST(pair, changes)
                if (pair->selected && pair->obstacle != OBSTACLE_NONE && S_ISREG(pair->new.st_mode) &&
                    pair->new.st_size > 0) {
                        _cleanup_free_ char *key = likeness_key(&pair->new);

                        json_set_int(refused, key, pair - changes->items);
                }
        FOREACH_LIST(pair, changes) {
                _cleanup_free_ char *key = is_due(pair, PASS_DELETE) ? likeness_key(&pair->old) : NULL;
                int64_t index = key && S_ISREG(pair->old.st_mode) ? json_get_int(refused, key, -1) : -1;

                if (index >= 0)
                        pair_obstruct(pair, changes->items[index].obstacle,
                                      xstrdup("it seems to have been renamed, and its new name is refused"));
        }
}

/* Returns whether that completes the pair. */
static int step(Transfer *transfer, Pair *pair, Pass pass) {
        const Changes *changes = transfer->changes;
        const char *name = NULL;
        _cleanup_close_ int parent = beneath_open_parent(changes->old, pair->path, &name);

        if (parent < 0)
                return parent;
        if (pass == PASS_CLEAR || pass == PASS_DELETE)
                return remove_old(transfer, pair, parent, name) ?: pair->new.st_mode == 0;
        if (!S_ISDIR(pair->new.st_mode))
                return put_file(transfer, pair, parent, name) ?: true;

        int r = transfer->vet ? vet_arrival(transfer->vet, pair, parent, NULL) : 0;
        if (r < 0)
                return r;
        if (pass == PASS_PUT)
                return negative_errno(mkdirat(parent, name, S_IRWXU));
        return give_attributes_at(changes->new, pair->path, &pair->new, parent, name, transfer->caller)
                       ?: true;
}

/* The clerk's request to stop waits, so that it leaves no file under the reserved name. */
static void hold_termination(bool held) {
        sigset_t set;

        sigemptyset(&set);
        sigaddset(&set, SIGTERM);
        sigprocmask(held ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

static void run_pass(Transfer *transfer, Pass pass) {
        const Changes *changes = transfer->changes;

        for (size_t i = 0; i < changes->count; i++) {
                Pair *pair = &changes->items[pass == PASS_PUT ? i : changes->count - 1 - i];

                if (!is_due(pair, pass))
                        continue;
                hold_termination(true);
                int r = AS_OWNER(step(transfer, pair, pass));
                hold_termination(false);

                pair->done = r > 0;
                if (pair->done)
                        note_in_place(transfer, pair);
                if (r < 0 && pair->obstacle == OBSTACLE_NONE)
                        pair_obstruct(pair, OBSTACLE_FAILED, xstrdup(strerror(-r)));
        }
}

void transfer_changes(Changes *changes, const Vet *vet) {
        _cleanup_json_ json_object *in_place = json_new_object();
        Transfer transfer = { changes, vet, geteuid(), in_place };

        FOREACH_LIST(pair, changes)
                if (!pair->differs)
                        note_in_place(&transfer, pair);
        find_what_is_in_the_way(changes);
        run_pass(&transfer, PASS_CLEAR);
        run_pass(&transfer, PASS_PUT);
        keep_former_names(changes);
        run_pass(&transfer, PASS_DELETE);
        run_pass(&transfer, PASS_FOLDERS);
}

/* A link copies a file into the layer, and a process that has it open goes on writing to the right one. */
static int mirror(int view, const char *path, int parent, const char *name) {
        _cleanup_strings_ StringList names = {};
        struct stat status;

        int r = path_examine(view, path, &status);
        if (r < 0 || status.st_mode == 0)
                return r;
        if (!S_ISDIR(status.st_mode))
                return make_link(view, path, parent, name) >= 0
                               ? 0
                               : make_copy(view, path, &status, parent, name, geteuid());

        _cleanup_close_ int copy = directory_ensure(parent, name, S_IRWXU);
        _cleanup_close_ int folder = copy < 0 ? copy : beneath_open(view, path, O_PATH | O_DIRECTORY);
        r = folder < 0 ? folder : directory_list(folder, ".", &names);
        FOREACH_LIST(entry, &names) {
                _cleanup_free_ char *inner = beneath_join(path, *entry);

                r = r < 0 ? r : mirror(view, inner, copy, *entry);
        }
        return r < 0 ? r : give_attributes(folder, &status, copy, geteuid());
}

static int detach_folder(int view, const char *path, const char *reserved) {
        const char *name = NULL;
        _cleanup_close_ int parent = beneath_open_parent(view, path, &name);

        int r = parent < 0 ? parent : beneath_remove(parent, reserved);
        if (r >= 0)
                r = mirror(view, path, parent, reserved);
        if (r >= 0)
                r = negative_errno(renameat2(parent, reserved, parent, name, RENAME_EXCHANGE));
        if (parent >= 0)
                (void) AS_OWNER(beneath_remove(parent, reserved));
        return r;
}

int transfer_detach(int view, const Layer *layer, const char *reserved, char **ret_path) {
        _cleanup_strings_ StringList detached = {};

        FOREACH_LIST(entry, layer) {
                bool due = entry->renamed && !path_has_name(entry->path, reserved);

                FOREACH_LIST(above, &detached)
                        due = due && !path_within(entry->path, *above);
                if (!due)
                        continue;

                /* The first try may gain its owner's rights only as it clears up. */
                int r = AS_OWNER(detach_folder(view, entry->path, reserved));
                if (r < 0 && (r = detach_folder(view, entry->path, reserved)) < 0) {
                        *ret_path = xstrdup(entry->path);
                        return r;
                }
                strings_add(&detached, entry->path);
        }
        return 0;
}
