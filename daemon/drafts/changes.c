#include "daemon/drafts/changes.h"

#include <fcntl.h>
#include <sha2.h>
#include <unistd.h>

#include "proto/file.h"

static int path_order(const char *one, const char *other) {
        if (streq(one, ".") || streq(other, "."))
                return streq(other, ".") - streq(one, ".");
        for (; *one && *one == *other; one++)
                other++;
        return (*one == '/' ? 1 : (unsigned char) *one * 2) -
               (*other == '/' ? 1 : (unsigned char) *other * 2);
}

bool path_within(const char *path, const char *folder) {
        const char *rest = startswith(path, folder);

        return streq(folder, ".") || (rest && (!*rest || *rest == '/'));
}

bool path_has_name(const char *path, const char *name) {
        for (const char *found = path; (found = strcasestr(found, name)); found++)
                if ((found == path || found[-1] == '/') && strchr("/", found[strlen(name)]))
                        return true;
        return false;
}

int path_examine(int top, const char *path, struct stat *ret) {
        _cleanup_close_ int fd = beneath_open(top, path, O_PATH);

        if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP) {
                *ret = (struct stat){};
                return 0;
        }
        return fd < 0 ? fd : negative_errno(fstat(fd, ret));
}

void pair_obstruct(Pair *pair, Obstacle obstacle, char *reason) {
        pair->obstacle = obstacle;
        free(TAKE(pair->reason, reason));
}

static int same_bytes(const Changes *changes, const char *path) {
        static char first[64 * KIB], second[sizeof(first)];
        _cleanup_close_ int one = beneath_open_file(changes->old, path),
                            other = beneath_open_file(changes->new, path);

        if (one < 0 || other < 0)
                return one < 0 ? one : other;
        for (;;) {
                ssize_t length = read(one, first, sizeof(first));
                ssize_t same = length < 0 ? length : read(other, second, sizeof(second));

                if (same < 0)
                        return -errno;
                if (same != length || memcmp(first, second, (size_t) length) != 0)
                        return false;
                if (length == 0)
                        return true;
        }
}

static int same_content(const Changes *changes, const Pair *pair) {
        _cleanup_free_ char *one = NULL, *other = NULL;
        mode_t type = pair->new.st_mode &S_IFMT;

        if (type != (pair->old.st_mode & S_IFMT))
                return false;
        if (type == S_IFREG)
                return pair->old.st_size == pair->new.st_size ? same_bytes(changes, pair->path) : false;
        if (type != S_IFLNK)
                return true;
        return beneath_read_link(changes->old, pair->path, &one)
                       ?: beneath_read_link(changes->new, pair->path, &other) ?: streq(one, other);
}

static int add_names(int top, const char *path, const struct stat *status, StringList *names) {
        _cleanup_strings_ StringList more = {};

        if (!S_ISDIR(status->st_mode))
                return 0;

        _cleanup_close_ int folder = beneath_open(top, path, O_PATH | O_DIRECTORY);
        int r = folder < 0 ? folder : directory_list(folder, ".", &more);
        FOREACH_LIST(name, &more)
                strings_add(names, *name);
        return r;
}

/* Returns whether it has been through all that lies beneath `path`. After a failure, the last pair is at
 * fault. */
static int visit(Changes *changes, const char *path, bool deep) {
        _cleanup_strings_ StringList names = {};
        int r;

        if (path_has_name(path, changes->reserved))
                return true;

        Pair *pair = &LIST_APPEND(changes);
        *pair = (Pair){ xstrdup(path) };
        if ((r = path_examine(changes->old, path, &pair->old)) < 0 ||
            (r = path_examine(changes->new, path, &pair->new)) < 0 || (r = same_content(changes, pair)) < 0)
                return r;
        pair->same_content = r;
        pair->differs = !pair->same_content || pair->old.st_mode != pair->new.st_mode;
        if (!deep && S_ISDIR(pair->old.st_mode) && S_ISDIR(pair->new.st_mode))
                return false;

        if ((r = add_names(changes->old, path, &pair->old, &names)) < 0 ||
            (r = add_names(changes->new, path, &pair->new, &names)) < 0)
                return r;
        strings_sort(&names);
        for (size_t i = 0; r >= 0 && i < names.count; i++) {
                _cleanup_free_ char *inner = beneath_join(path, names.items[i]);

                if (i == 0 || !streq(names.items[i], names.items[i - 1]))
                        r = visit(changes, inner, true);
        }
        return r < 0 ? r : true;
}

/* Beneath any other entry, the two trees differ only where a layer says so. */
static bool hides_host(const LayerEntry *hint) {
        return hint->opaque || hint->renamed || !S_ISDIR(hint->status.st_mode);
}

static int compare_hints(const void *one, const void *other) {
        const LayerEntry *first = one, *second = other;

        return path_order(first->path, second->path) ?: hides_host(second) - hides_host(first);
}

int changes_find(Changes *changes, const Layer *hints, char **ret_path) {
        _cleanup_free_ LayerEntry *sorted = must(calloc(hints->count, sizeof(LayerEntry)));
        const char *last = NULL;
        int whole = false;

        memcpy(sorted, hints->items, hints->count * sizeof(LayerEntry));
        qsort(sorted, hints->count, sizeof(LayerEntry), compare_hints);
        for (const LayerEntry *hint = sorted; hint < sorted + hints->count; hint++) {
                if (last && (whole ? path_within(hint->path, last) : streq(hint->path, last)))
                        continue;
                last = hint->path;
                whole = visit(changes, last, hides_host(hint));
                if (whole < 0) {
                        free(TAKE(*ret_path, xstrdup(changes->items[changes->count - 1].path)));
                        changes_done(changes);
                        return whole;
                }
        }
        return 0;
}

void changes_done(Changes *changes) {
        FOREACH_LIST(pair, changes) {
                free(pair->path);
                free(pair->reason);
        }
        free(TAKE_PTR(changes->items));
        changes->count = 0;
}

char *likeness_key(const struct stat *status) {
        return xasprintf("%jd %jd.%ld", (intmax_t) status->st_size, (intmax_t) status->st_mtim.tv_sec,
                         status->st_mtim.tv_nsec);
}

int sameness_key(int top, const char *path, char **ret) {
        static uint8_t data[64 * KIB];
        char digest[SHA256_DIGEST_STRING_LENGTH];
        _cleanup_close_ int fd = beneath_open_file(top, path);
        struct stat status;
        SHA2_CTX context;

        if (fd < 0 || fstat(fd, &status) < 0)
                return fd < 0 ? fd : -errno;
        SHA256Init(&context);
        for (ssize_t length; (length = read(fd, data, sizeof(data))) != 0;) {
                if (length < 0)
                        return -errno;
                SHA256Update(&context, data, (size_t) length);
        }

        _cleanup_free_ char *likeness = likeness_key(&status);
        *ret = xasprintf("%s %o %s", likeness, status.st_mode, SHA256End(&context, digest));
        return 0;
}
