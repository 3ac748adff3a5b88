/* The session's mounts as they stood at its start, and by them the name that the rules know an open file by.
 * Read-only once built, so threads may share it. */
#pragma once

#include <sys/stat.h>

#include "daemon/guard/call.h"

typedef struct Mount {
        uint64_t id, parent;
        char *path;
        bool kernel, proc; /* it shows the state of the kernel or of processes; it is a /proc */
} Mount;

struct Mounts {
        Mount *items;
        size_t count;
};

/* The table as it is now. */
int mount_table_read(Mounts *ret);
void mount_table_done(Mounts *mounts);
/* Reads the table at the first call, and gives that same one for the rest of the process's life. */
int mount_table_get(const Mounts **ret);
/* Whether another mount lies over it, so that no path leads to it. */
bool mount_is_covered(const Mounts *mounts, const Mount *mount);
/* NULL for a mount that is not the session's. */
const Mount *mount_table_find(const Mounts *mounts, uint64_t id);

typedef struct Location {
        char *path;         /* the caller's to free; for a removed file, the name that it had */
        const Mount *mount; /* NULL if the file is not in the session's file system: `path` is only a label */
} Location;

int file_examine(int fd, struct statx *ret);

/* `status` is from file_examine(). A path longer than PATH_MAX gives -ENAMETOOLONG, except that with
 * `may_climb` a folder's is pieced together by opening those above it. */
int file_locate(const Guard *guard, int fd, const struct statx *status, bool may_climb, Location *ret);
