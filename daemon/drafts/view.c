#include "daemon/drafts/view.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>

#include "daemon/drafts/store.h"
#include "daemon/sandbox/tree.h"
#include "proto/file.h"

int view_open_workspace(const char *path, Error *error) {
        int fd = file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

        if (fd < 0)
                error_format(error, ERROR_CONFLICT, -fd, "cannot open the draft's workspace %.500s", path);
        return fd;
}

static int mount_overlay(const char *const *options, unsigned attributes, Error *error) {
        int r = mount_new("overlay", options, attributes);

        if (r == -ENODEV || r == -EINVAL || r == -ELOOP)
                return error_set(
                        error, ERROR_UNSUPPORTED,
                        "the kernel cannot lay a draft over this workspace (%s); sandboxd-drafts(7) says which "
                        "file systems will do",
                        strerror(-r));
        return r < 0 ? error_errno(error, r, "cannot mount the draft") : r;
}

/* An overlay reads its layers with the rights of whoever mounted it, and checks its user only against the
 * topmost folder of a name. The view needs root's rights for its own layer, so it gets the workspace through
 * this overlay, which can override no mode. One without an upper layer must have two lower ones. */
static int mount_base(int workspace, int empty, Error *error) {
        _cleanup_free_ char *layers = xasprintf("%s:%s", fd_path(workspace).text, fd_path(empty).text);
        const char *const options[] = { "redirect_dir", "nofollow", "metacopy", "off", "xino",
                                        "off",          "lowerdir", layers,     NULL };

        int r = identity_use(CAPABILITY(CAP_SYS_ADMIN), error);
        _cleanup_close_ int base = r < 0 ? r : mount_overlay(options, MOUNT_READ_ONLY, error);
        return identity_use(STORE_CAPABILITIES, error) ?: TAKE_FD(base);
}

/* Without redirect_dir a folder could not be renamed. Without index and metacopy a layer refers to nothing by
 * its inode and holds whole files, so it can be copied, and outlives what the host does to a file. */
static int mount_layer(const char *base, int state, int work, Error *error) {
        _cleanup_free_ char *layer = path_join(fd_path(state).text, "files"),
                            *both = xasprintf("%s:%s", layer, base);
        FdPath scratch = fd_path(work);
        const char *const options[] = { "redirect_dir",
                                        "on",
                                        "index",
                                        "off",
                                        "metacopy",
                                        "off",
                                        "lowerdir",
                                        work < 0 ? both : base,
                                        work < 0 ? NULL : "upperdir",
                                        layer,
                                        "workdir",
                                        scratch.text,
                                        NULL };

        return mount_overlay(options, work < 0 ? MOUNT_READ_ONLY : MOUNT_WRITABLE, error);
}

/* Linux 6.1 takes a layer only from an attached mount. The view keeps a copy of that for itself. */
int view_mount(int workspace, int state, int work, int *ret_base, Error *error) {
        _cleanup_close_ int empty = directory_ensure(state, "empty", 0700);
        if (empty < 0 || fchmod(empty, 0500) < 0)
                return error_errno(error, empty < 0 ? empty : errno, "cannot store the draft");

        _cleanup_close_ int base = mount_base(workspace, empty, error);
        if (base < 0)
                return base;

        int r = mount_attach(base, empty, "");
        if (r < 0)
                return error_errno(error, r, "cannot mount the draft");

        FdPath path = fd_path(base);
        _cleanup_close_ int view = mount_layer(path.text, state, work, error);
        if (umount2(path.text, MNT_DETACH) < 0 && view >= 0)
                return error_errno(error, errno, "cannot mount the draft");
        if (view >= 0 && ret_base)
                *ret_base = TAKE_FD(base);
        return TAKE_FD(view);
}

/* A remount that changes nothing still drops the cached names that are not in use. */
int view_refresh(int base) {
        _cleanup_close_ int context = fspick(base, "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC);

        if (context < 0 || fsconfig(context, FSCONFIG_SET_FLAG, "ro", NULL, 0) < 0)
                return -errno;
        return negative_errno(fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0));
}
