#include "daemon/drafts/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "daemon/drafts/store.h"
#include "proto/file.h"

#define LEDGER "ledger"
#define ABSENT "-"
#define FOLDER 'd'

static int64_t nanoseconds(struct timespec time) {
        return (int64_t) time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t realtime_ns(void) {
        struct timespec now;

        clock_gettime(CLOCK_REALTIME, &now);
        return nanoseconds(now);
}

int ledger_create(int state) {
        _cleanup_json_ json_object *heading = json_new_object();

        json_set_int(heading, "since", realtime_ns());
        return record_write(state, LEDGER, heading);
}

int ledger_copy(int from, int to) {
        _cleanup_close_ int source = beneath_open_file(from, LEDGER);
        _cleanup_close_ int copy = openat(to, "." LEDGER, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

        int r = copy < 0 ? -errno : source < 0 ? source : content_copy(source, copy);
        return r < 0 ? r : negative_errno(renameat(to, "." LEDGER, to, LEDGER));
}

int ledger_open(int state) {
        return beneath_open(state, LEDGER, O_RDWR | O_APPEND);
}

uint64_t ledger_bytes(int state) {
        struct stat status;

        return fstatat(state, LEDGER, &status, AT_SYMLINK_NOFOLLOW) < 0 ? 0 : (uint64_t) status.st_size;
}

/* A kill can leave half a line, which is passed over. */
int ledger_load(int fd, Ledger *ret) {
        _cleanup_(ledger_done) Ledger ledger = { must(fdopen(fd, "a+")), .paths = json_new_object(),
                                                 .applied = json_new_object() };
        _cleanup_free_ char *line = NULL;
        size_t size = 0;

        rewind(ledger.file);
        for (ssize_t length; (length = getline(&line, &size, ledger.file)) > 0;) {
                _cleanup_json_ json_object *entry = NULL;

                if (json_parse(line, (size_t) length, &entry, &(Error){}) < 0)
                        continue;

                _cleanup_free_ char *path = json_to_bytes(json_get(entry, "path")),
                                    *folder = json_to_bytes(json_get(entry, "applied"));
                if (path)
                        json_set(ledger.paths, path, TAKE_PTR(entry));
                else if (json_get_int(entry, "version", STORE_VERSION) != STORE_VERSION)
                        return -EPROTONOSUPPORT;
                else if (folder)
                        json_set_int(ledger.applied, folder, json_get_int(entry, "at", 0));
                else
                        ledger.since = json_get_int(entry, "since", ledger.since);
        }
        if (ferror(ledger.file))
                return -EIO;
        *ret = TAKE(ledger, (Ledger){});
        return 0;
}

int ledger_flush(Ledger *ledger) {
        return fflush(ledger->file) != 0 ? -errno : ferror(ledger->file) ? -EIO : 0;
}

void ledger_done(Ledger *ledger) {
        if (ledger->file)
                fclose(ledger->file);
        json_object_put(ledger->paths);
        json_object_put(ledger->applied);
}

/* What a folder holds has lines of its own. A file's change time also moves when another of its names goes,
 * so a mark that is to be kept leaves it out then, and is compared as a prefix. */
static char *mark(const struct stat *status, bool kept) {
        if (status->st_mode == 0)
                return xstrdup(ABSENT);
        if (S_ISDIR(status->st_mode))
                return xasprintf("%c%o;", FOLDER, status->st_mode & ALLPERMS);

        char *text = xasprintf("%o;%ju;%jd;%" PRId64 ";%" PRId64 ";", status->st_mode,
                               (uintmax_t) status->st_ino, (intmax_t) status->st_size,
                               nanoseconds(status->st_mtim), nanoseconds(status->st_ctim));
        if (kept && status->st_nlink > 1) {
                text[strlen(text) - 1] = '\0';
                strrchr(text, ';')[1] = '\0';
        }
        return text;
}

static bool bears(const struct stat *status, const char *kept) {
        _cleanup_free_ char *now = mark(status, false);

        return kept && startswith(now, kept);
}

bool status_unchanged(const struct stat *before, const struct stat *now) {
        _cleanup_free_ char *kept = mark(before, true);

        return bears(now, kept);
}

/* A copied file has one inode number in the view that copied it, and another in the next. */
static struct stat unnumbered(const struct stat *draft) {
        struct stat status = *draft;

        status.st_ino = 0;
        return status;
}

/* The newline comes first, to end what a kill has left. */
static void note(Ledger *ledger, const char *path, const struct stat *host, const struct stat *draft) {
        _cleanup_free_ char *of_host = mark(host, true), *of_draft = draft ? mark(draft, true) : NULL;
        _cleanup_json_ json_object *entry = json_new_object();

        json_set_bytes(entry, "path", path);
        json_set_text(entry, "host", of_host);
        json_set_text(entry, "draft", of_draft);
        if (json_object_equal(entry, json_get(ledger->paths, path)))
                return;
        fprintf(ledger->file, "\n%s", json_format(entry));
        json_set(ledger->paths, path, TAKE_PTR(entry));
}

void ledger_settle(Ledger *ledger, const char *path, const struct stat *host, const struct stat *draft) {
        struct stat ours = unnumbered(draft);

        note(ledger, path, host, &ours);
}

bool ledger_knows(const Ledger *ledger, const char *path) {
        return json_get(ledger->paths, path);
}

void ledger_note_lost(Ledger *ledger, const char *path, const struct stat *draft) {
        note(ledger, path, &(struct stat){ .st_mode = draft->st_mode }, NULL);
}

bool ledger_predates(const Ledger *ledger, const char *folder, const struct stat *host) {
        return nanoseconds(host->st_ctim) > json_get_int(ledger->applied, folder, ledger->since);
}

void ledger_note_applied(Ledger *ledger, const char *folder, const struct stat *host) {
        if (!ledger_predates(ledger, folder, host))
                return;

        _cleanup_json_ json_object *entry = json_new_object();
        json_set_bytes(entry, "applied", folder);
        json_set_int(entry, "at", nanoseconds(host->st_ctim));
        fprintf(ledger->file, "\n%s", json_format(entry));
        json_set_int(ledger->applied, folder, nanoseconds(host->st_ctim));
}

/* A folder's two times move together when a name in it comes or goes. */
static bool touched_since(const struct stat *host, int64_t since) {
        return host->st_mode != 0 && nanoseconds(host->st_ctim) > since &&
               !(S_ISDIR(host->st_mode) && nanoseconds(host->st_ctim) == nanoseconds(host->st_mtim));
}

/* The steps that `apply` takes on the way: it clears a name for another kind of file, and gives a new folder
 * its mode last. */
static bool is_half_applied(const char *known, const struct stat *host, const struct stat *draft) {
        bool was_folder = *known == FOLDER;

        if (host->st_mode == 0)
                return was_folder != S_ISDIR(draft->st_mode);
        return !was_folder && S_ISDIR(host->st_mode) && S_ISDIR(draft->st_mode);
}

Standing ledger_judge(Ledger *ledger, const char *path, const struct stat *host, const struct stat *draft) {
        json_object *entry = json_get(ledger->paths, path);
        const char *known = json_get_string(entry, "host");
        struct stat ours = unnumbered(draft);

        if (!known) {
                if (touched_since(host, ledger->since))
                        return STANDING_CONFLICT;
                note(ledger, path, host, NULL);
                return STANDING_CHANGE;
        }
        if (bears(host, known))
                return STANDING_CHANGE;
        /* A folder that the host has removed may be needed for what the draft has in it. */
        if (bears(&ours, json_get_string(entry, "draft")) &&
            (!S_ISDIR(draft->st_mode) || S_ISDIR(host->st_mode)))
                return STANDING_SETTLED;
        return is_half_applied(known, host, draft) ? STANDING_CHANGE : STANDING_CONFLICT;
}
