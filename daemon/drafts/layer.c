#include "daemon/drafts/layer.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "proto/file.h"
#include "proto/value.h"

#define OVERLAY "trusted.overlay."
#define REMOVAL_DEPTH_MAX 32

int beneath_open(int top, const char *path, int flags) {
        return file_open(top, path, flags | O_NOFOLLOW,
                         RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

int beneath_open_parent(int top, const char *path, const char **ret_name) {
        const char *slash = strrchr(path, '/');
        _cleanup_free_ char *parent = slash ? must(strndup(path, (size_t) (slash - path))) : xstrdup(".");

        *ret_name = slash ? slash + 1 : path;
        return beneath_open(top, parent, O_PATH | O_DIRECTORY);
}

int beneath_open_file(int top, const char *path) {
        _cleanup_close_ int fd = beneath_open(top, path, O_PATH);
        struct stat status;

        if (fd < 0)
                return fd;
        if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
                return -ESTALE;
        return negative_errno(open(fd_path(fd).text, O_RDONLY | O_CLOEXEC));
}

int beneath_read_link(int top, const char *path, char **ret) {
        _cleanup_close_ int fd = beneath_open(top, path, O_PATH);
        char target[PATH_MAX];

        int length = fd < 0 ? fd : negative_errno(readlinkat(fd, "", target, sizeof(target)));
        if (length >= 0)
                *ret = must(strndup(target, (size_t) length));
        return MIN(length, 0);
}

char *beneath_join(const char *folder, const char *name) {
        return streq(folder, ".") ? xstrdup(name) : xasprintf("%s/%s", folder, name);
}

char *inode_key(const struct stat *status) {
        return xasprintf("%ju:%ju", (uintmax_t) status->st_dev, (uintmax_t) status->st_ino);
}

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

/* copy_file_range() shares blocks where it can, but does not cross from one file system to another. */
static int copy_range(int from, int to, off_t start, off_t end) {
        while (start < end) {
                ssize_t copied = copy_file_range(from, &start, to, NULL, (size_t) (end - start), 0);

                if (copied < 0 && (errno == EXDEV || errno == EOPNOTSUPP || errno == EINVAL))
                        copied = sendfile(to, from, &start, (size_t) (end - start));
                if (copied <= 0)
                        return copied < 0 ? -errno : -ESTALE;
        }
        return 0;
}

/* Holes stay holes. */
int content_copy(int from, int to) {
        struct stat status;
        off_t end = 0;

        if (fstat(from, &status) < 0)
                return -errno;
        if (status.st_blocks * 512 >= status.st_size)
                return copy_range(from, to, 0, status.st_size);
        for (off_t start; (start = lseek(from, end, SEEK_DATA)) >= 0;) {
                if ((end = lseek(from, start, SEEK_HOLE)) < 0 || lseek(to, start, SEEK_SET) < 0)
                        return -errno;

                int r = copy_range(from, to, start, end);
                if (r < 0)
                        return r;
        }
        return errno != ENXIO ? -errno : negative_errno(ftruncate(to, status.st_size));
}

int xattrs_copy(int from, int to, const char *prefix) {
        static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
        FdPath source = fd_path(from), target = fd_path(to);

        ssize_t length = listxattr(source.text, NULL, 0);
        if (length > 0)
                length = listxattr(source.text, names, (size_t) length);
        if (length < 0)
                return errno == EOPNOTSUPP ? 0 : -errno;
        for (const char *name = names; name < names + length; name += strlen(name) + 1) {
                /* Labels and file capabilities are not ours to hand on. */
                if (!startswith(name, prefix) || startswith(name, "security."))
                        continue;

                ssize_t size = getxattr(source.text, name, NULL, 0);
                if (size > 0)
                        size = getxattr(source.text, name, value, (size_t) size);
                if (size < 0 ||
                    (setxattr(target.text, name, value, (size_t) size, 0) < 0 && errno != EOPNOTSUPP))
                        return -errno;
        }
        return 0;
}

static int copy_attributes(int from, const struct stat *status, int to) {
        FdPath path = fd_path(to);

        if (fchownat(to, "", status->st_uid, status->st_gid, AT_EMPTY_PATH) < 0 ||
            (!S_ISLNK(status->st_mode) && chmod(path.text, status->st_mode & ALLPERMS) < 0) ||
            utimensat(AT_FDCWD, path.text, (struct timespec[]){ status->st_atim, status->st_mtim }, 0) < 0)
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

/* Folders get their attributes last, so that nothing inherits a default ACL and their times hold. */
int layer_copy(int from, const Layer *layer, int to) {
        _cleanup_json_ json_object *first_names = json_new_object();
        int r = 0;

        for (size_t i = 1; r >= 0 && i < layer->count; i++) {
                const LayerEntry *entry = &layer->items[i];
                _cleanup_free_ char *key = inode_key(&entry->status);
                const char *twin = json_get_string(first_names, key);

                r = copy_entry(from, entry, to, twin);
                if (!twin && S_ISREG(entry->status.st_mode) && entry->status.st_nlink > 1)
                        json_set(first_names, key, must(json_object_new_string(entry->path)));
        }
        FOREACH_LIST(entry, layer)
                if (r >= 0 && S_ISDIR(entry->status.st_mode))
                        r = copy_attributes_at(from, entry, to);
        return r;
}

/* What lies too deep is moved up into `top`, which is gone through until it is empty. */
static int remove_entry(int top, int parent, const char *name, unsigned depth) {
        if (unlinkat(parent, name, 0) >= 0 || errno == ENOENT)
                return 0;
        if (errno != EISDIR)
                return -errno;
        if (depth == REMOVAL_DEPTH_MAX) {
                _cleanup_free_ char *higher = xasprintf("%08x%08x", arc4random(), arc4random());

                return negative_errno(renameat(parent, name, top, higher));
        }

        _cleanup_close_ int folder = beneath_open(parent, name, O_PATH | O_DIRECTORY);
        for (int r = folder; r >= 0;) {
                _cleanup_strings_ StringList names = {};

                if (unlinkat(parent, name, AT_REMOVEDIR) >= 0)
                        return 0;
                if (errno != ENOTEMPTY)
                        return -errno;
                r = directory_list(folder, ".", &names);
                FOREACH_LIST(inner, &names)
                        r = r < 0 ? r : remove_entry(depth == 0 ? folder : top, folder, *inner, depth + 1);
                if (r < 0 || names.count == 0)
                        return r < 0 ? r : -ENOTEMPTY;
        }
        return folder;
}

int beneath_remove(int parent, const char *name) {
        return remove_entry(-EBADF, parent, name, 0);
}
