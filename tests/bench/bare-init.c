/* The least that a guest can do to run `true` from the host's files: the yardstick of topics/microvm.py. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
        glob_t modules = {};
        int status = -1;

        glob("/modules/*", 0, NULL, &modules);
        for (size_t i = 0; i < modules.gl_pathc; i++)
                syscall(SYS_finit_module, open(modules.gl_pathv[i], O_RDONLY | O_CLOEXEC), "", 0);
        mkdir("/host", 0755);
        if (mount("root", "/host", "9p", 0, "trans=virtio,version=9p2000.L,cache=loose") == 0 &&
            chroot("/host") == 0 && chdir("/") == 0) {
                if (fork() == 0)
                        _exit(execl("/usr/bin/true", "true", NULL));
                wait(&status);
        }
        dprintf(STDOUT_FILENO, "status %d\n", status);
        return pause();
}
