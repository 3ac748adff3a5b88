sandboxd-build-guest(8)

# NAME

sandboxd-build-guest - make the microVM's guest from a kernel package

# SYNOPSIS

*sandboxd-build-guest* [*--package* _FILE_] [_FOLDER_]

# DESCRIPTION

The *microvm* back end boots a kernel of the distribution's. This command
downloads the package that *linux-image-amd64* (Ubuntu: *linux-image-virtual*)
stands for, and makes two files of it. It installs no package, and leaves the
host's own kernel alone. The other back ends do not need it.

_FOLDER/vmlinuz_
	The kernel. Debian's is stored unpacked, which saves each guest that work
	and gives up the random placement of the guest's kernel.

_FOLDER/initramfs_
	Its drivers for virtio and 9p.

_FOLDER_ is _/usr/local/lib/sandboxd/guest_ by default. For another one, set
*backends.kernel* and *backends.initramfs* in *sandboxd.json*(5). Sessions must
be able to read it, and only root may be able to change it. A folder that another
user can change or rename is refused.

The guest has no root image, as it sees the session's files. Its agent is part
of *sandboxd*(8), so a guest outlasts upgrades of that. Run this command again
to take in the kernel's security updates. Running sessions are not affected, and
after a failure the old guest stays.

It needs x86-64 and the packages *cpio*, *kmod* and *xz-utils*, and *zstd* for
modules that are packed with it. It is tested with Debian 12's kernel.

# OPTIONS

*--package* _FILE_
	Use this _.deb_, which must hold the kernel and its modules. Debian's cloud
	kernel lacks 9p and is refused.

# EXAMPLE

```
sudo apt-get install qemu-system-x86 cpio kmod xz-utils
sudo sandboxd-build-guest
sudo adduser "$USER" kvm    # then log in again
sbxctl run --backend microvm uname -r
```

# SEE ALSO

*sandboxd-backends*(7), *sandboxd.json*(5)
