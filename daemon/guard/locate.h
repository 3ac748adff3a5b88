/* The name that the rules know an open file by: its path in the mounts as they stood at the start. */
#pragma once

#include <sys/stat.h>

#include "daemon/common/mount-table.h"
#include "daemon/guard/call.h"

typedef struct Location {
        char *path;         /* the caller's to free; for a removed file, the name that it had */
        const Mount *mount; /* NULL if the file is not in the session's file system: `path` is only a label */
} Location;

int file_examine(int fd, struct statx *ret);

/* `status` is from file_examine(). A path longer than PATH_MAX gives -ENAMETOOLONG, except that with
 * `may_climb` a folder's is pieced together by opening those above it. */
int file_locate(const Guard *guard, int fd, const struct statx *status, bool may_climb, Location *ret);
