#include "daemon/drafts/layer.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "proto/file.h"
#include "proto/value.h"

#define OVERLAY "trusted.overlay."

static int list_folder(int top, Layer *layer, size_t index) {
        LayerEntry *entry = &layer->items[index];
        const char *path = entry->path;
        _cleanup_close_ int folder = beneath_open(top, path, O_RDONLY | O_DIRECTORY);
        _cleanup_strings_ StringList names = {};

        if (folder < 0)
                return folder == -ENOENT || folder == -ENOTDIR || folder == -ELOOP ? 0 : folder;
        entry->opaque = fgetxattr(folder, OVERLAY "opaque", NULL, 0) > 0;
        entry->renamed = fgetxattr(folder, OVERLAY "redirect", NULL, 0) > 0;

        int r = directory_list(folder, ".", &names);
        FOREACH_LIST(name, &names) {
                struct stat status;

                if (fstatat(folder, *name, &status, AT_SYMLINK_NOFOLLOW) >= 0)
                        LIST_APPEND(layer) = (LayerEntry){ beneath_join(path, *name), status };
                else if (errno != ENOENT)
                        return -errno;
        }
        return r == -ENOENT ? 0 : r;
}

int layer_list(int top, Layer *layer) {
        size_t next = layer->count;
        struct stat status;
        int r = 0;

        if (fstat(top, &status) < 0)
                return -errno;
        LIST_APPEND(layer) = (LayerEntry){ xstrdup("."), status };
        for (; r >= 0 && next < layer->count; next++)
                if (S_ISDIR(layer->items[next].status.st_mode))
                        r = list_folder(top, layer, next);
        return r;
}

void layer_done(Layer *layer) {
        FOREACH_LIST(entry, layer)
                free(entry->path);
        free(layer->items);
        *layer = (Layer){};
}

/* The attribute is empty, as the view's lower layer has no file handles. */
void layer_find_copies(int top, Layer *layer) {
        FOREACH_LIST(entry, layer) {
                _cleanup_close_ int fd =
                        S_ISREG(entry->status.st_mode) ? beneath_open(top, entry->path, O_PATH) : -EBADF;

                entry->copied = fd >= 0 && getxattr(fd_path(fd).text, OVERLAY "origin", NULL, 0) >= 0;
        }
}

/* Nothing is free, or empty files could use up the disk's inodes. Hard links share their file's cost. */
uint64_t layer_bytes(const Layer *layer) {
        uint64_t bytes = 0;

        FOREACH_LIST(entry, layer) {
                const struct stat *status = &entry->status;
                uint64_t names = S_ISDIR(status->st_mode) ? 1 : MAX(status->st_nlink, 1);

                bytes += MAX((uint64_t) status->st_blocks * 512 / names, KIB);
        }
        return bytes;
}

/* Only a plain file is open for more than O_PATH. */
static int copy_attributes(int from, const struct stat *status, int to) {
        const struct timespec times[] = { status->st_atim, status->st_mtim };
        mode_t mode = status->st_mode & ALLPERMS;

        if (fchownat(to, "", status->st_uid, status->st_gid, AT_EMPTY_PATH) < 0 ||
            (S_ISREG(status->st_mode) ? fchmod(to, mode) < 0
                                      : !S_ISLNK(status->st_mode) && chmod(fd_path(to).text, mode) < 0) ||
            utimensat(to, "", times, AT_EMPTY_PATH) < 0)
                return -errno;
        return xattrs_copy(from, to, "");
}

static int copy_file(int from, const LayerEntry *entry, int parent, const char *name) {
        _cleanup_close_ int source = beneath_open_file(from, entry->path);
        if (source < 0)
                return source;

        _cleanup_close_ int copy = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        int r = copy < 0 ? -errno : content_copy(source, copy);
        return r < 0 ? r : copy_attributes(source, &entry->status, copy);
}

static int copy_attributes_at(int from, const LayerEntry *entry, int to) {
        _cleanup_close_ int source = beneath_open(from, entry->path, O_PATH),
                            copy = beneath_open(to, entry->path, O_PATH);

        return source < 0 || copy < 0 ? MIN(source, copy) : copy_attributes(source, &entry->status, copy);
}

/* The overlay marks a removed name with the character device 0:0. */
static int copy_entry(int from, const LayerEntry *entry, int to, const char *twin) {
        const char *name = NULL;
        _cleanup_close_ int parent = beneath_open_parent(to, entry->path, &name);
        _cleanup_free_ char *target = NULL;
        mode_t type = entry->status.st_mode & S_IFMT;
        int r;

        if (parent < 0)
                return parent;
        if (twin)
                return negative_errno(linkat(to, twin, parent, name, 0));
        if (type == S_IFREG)
                return copy_file(from, entry, parent, name);
        if (type == S_IFDIR)
                return negative_errno(mkdirat(parent, name, 0700));
        if (type != S_IFLNK)
                r = negative_errno(mknodat(parent, name, type, entry->status.st_rdev));
        else if ((r = beneath_read_link(from, entry->path, &target)) >= 0)
                r = negative_errno(symlinkat(target, parent, name));
        return r < 0 ? r : copy_attributes_at(from, entry, to);
}

/* The work on a layer's files that have one name. They depend on nothing but their folders. */
typedef struct Copying {
        int from, to;
        const Layer *layer;
        _Atomic size_t next;
        _Atomic int result;
} Copying;

static bool is_lone_file(const LayerEntry *entry) {
        return S_ISREG(entry->status.st_mode) && entry->status.st_nlink == 1;
}

static void *copy_until_done(void *argument) {
        Copying *work = argument;

        for (size_t i; work->result >= 0 && (i = work->next++) < work->layer->count;) {
                const LayerEntry *entry = &work->layer->items[i];

                int r = is_lone_file(entry) ? copy_entry(work->from, entry, work->to, NULL) : 0;
                if (r < 0)
                        work->result = r;
        }
        return NULL;
}

/* A running session stands still meanwhile, so a second thread helps. */
static int copy_lone_files(int from, const Layer *layer, int to) {
        Copying work = { from, to, layer };
        pthread_t thread;

        bool helped = pthread_create(&thread, NULL, copy_until_done, &work) == 0;
        copy_until_done(&work);
        if (helped)
                pthread_join(thread, NULL);
        return work.result;
}

/* Folders get their attributes last, so that nothing inherits a default ACL and their times hold. */
int layer_copy(int from, const Layer *layer, int to) {
        _cleanup_json_ json_object *first_names = json_new_object();
        int r = 0;

        for (size_t i = 1; r >= 0 && i < layer->count; i++) {
                const LayerEntry *entry = &layer->items[i];

                if (is_lone_file(entry))
                        continue;

                _cleanup_free_ char *key = inode_key(&entry->status);
                const char *twin = json_get_string(first_names, key);
                r = copy_entry(from, entry, to, twin);
                if (!twin && S_ISREG(entry->status.st_mode))
                        json_set(first_names, key, must(json_object_new_string(entry->path)));
        }
        if (r >= 0)
                r = copy_lone_files(from, layer, to);
        FOREACH_LIST(entry, layer)
                if (r >= 0 && S_ISDIR(entry->status.st_mode))
                        r = copy_attributes_at(from, entry, to);
        return r;
}
