/* The one matcher for paths: a policy's `files`, resolved on this host, as a plan of the session's file
 * system and as verdicts on single paths. Set-up, the guard and `policy explain` all use it. */
#pragma once

#include <stdio.h>

#include "proto/git-layout.h"
#include "proto/policy.h"

typedef struct PathContext {
        const char *workspace;    /* absolute */
        const char *home;         /* $HOME, else the account's, else NULL: what "~" means */
        const char *account_home; /* from the user database, or NULL: restrictions on "~" cover it as well */
        StringList sealed;        /* the daemon's folders and socket: absent, and no grant reaches them */
} PathContext;

typedef enum PlaceKind {
        PLACE_READ,    /* the host's file or tree, read-only */
        PLACE_WRITE,   /* the same, where the guard makes the changes that path_rules_decide() allows */
        PLACE_CACHE,   /* a lasting folder that is private to this user and workspace */
        PLACE_SCRATCH, /* a folder that is private to the session: /tmp, /var/tmp, /run, /dev/shm */
        PLACE_EMPTY,   /* a read-only empty folder or file, which covers what the host has there */
        PLACE_LINK,    /* a symbolic link that the host has on the way to a grant */
        PLACE_KERNEL,  /* the session's own /dev, /proc or /sys */
        PLACE_DEVICE,  /* a device node of the host's */
} PlaceKind;

typedef struct Place {
        PlaceKind kind;
        char *path; /* absolute, with no symbolic link in it */
        bool directory;
        int fd;           /* READ, WRITE and DEVICE: the O_PATH descriptor that the path was resolved to */
        char *target;     /* LINK: its content */
        size_t cache;     /* CACHE: its index in the policy's files.cache */
        const char *rule; /* EMPTY: what covers the host's files here */
} Place;

typedef struct PlaceList {
        Place *items;
        size_t count;
} PlaceList;

/* Read-only once built, so threads may share it. */
typedef struct PathRules PathRules;

/* Resolves every path once, with the rights of the calling process, following no magic link. `policy` must
 * outlive the result. */
int path_rules_build(const Policy *policy, const PathContext *context, PathRules **ret, Error *error);
void path_rules_free(PathRules *rules);
DEFINE_CLEANUP(PathRules *, path_rules_free)

/* One place a path, each after those above it. The first is "/". The deepest place above a path says what
 * the session finds there. A CACHE's path need not exist on the host. */
const PlaceList *path_rules_places(const PathRules *rules);
const Place *path_rules_place_of(const PathRules *rules, const char *path);
/* Closes the places' descriptors, which lead out of the session. */
void path_rules_close(PathRules *rules);

const char *path_rules_workspace(const PathRules *rules);

/* Before path_rules_close(). Rules of one policy that are described alike decide alike, on the same files. */
void path_rules_describe(const PathRules *rules, FILE *out);

typedef enum PathAccess {
        ACCESS_READ,
        ACCESS_WRITE, /* create, change or remove this one name */
        ACCESS_MOVE,  /* ACCESS_WRITE, for a name that a folder or link is renamed from or to: also refused
                       * if that could carry names into or out of a restriction */
        ACCESS_LINK, /* ACCESS_MOVE for making a symbolic link, which a pattern that starts with ** lets be */
} PathAccess;

/* The rules of a verdict that are no key of a policy. */
#define RULE_PRIVATE "private"
#define RULE_KERNEL "kernel"
#define RULE_SEALED "sealed"

typedef struct PathVerdict {
        bool allowed;
        const Place *place;
        const char *rule;         /* the policy key that decides, such as "files.hide" */
        const PolicyEntry *entry; /* its entry, or NULL if the lack of one decides */
} PathVerdict;

/* `path` is absolute, with no symbolic link in it but perhaps the last name. Makes no system call. */
PathVerdict path_rules_decide(const PathRules *rules, const char *path, PathAccess access);

/* ACCESS_MOVE for `path` when the rename's `other` name is known: a restriction that treats the names beneath
 * both alike is no obstacle. Ask for each of the two. */
PathVerdict path_rules_decide_rename(const PathRules *rules, const char *path, const char *other);

/* The folder that a program needs if it writes `path`: the repository that holds it, or the folder of a
 * temporary file. NULL if the path itself will do. This looks at the disk. The caller frees it. */
char *path_working_folder(const char *path);

/* For a refusal: the flags that allow it, or a sentence if there are none. The caller frees it. */
char *path_rules_hint(const PathRules *rules, const char *path, PathAccess access,
                      const PathVerdict *verdict);

/* Whether any hide or protect rule starts within a private place, and not in another beneath it. */
bool path_rules_restrict(const PathRules *rules, const Place *place);

/* Whether `path`, or any name that might come to exist beneath it within the same place, is hidden. Opens
 * are watched only on the mounts where this holds. */
bool path_rules_may_hide(const PathRules *rules, const char *path);

/* Whether `path` must be there: it is readable, or on the way to a place or to a readable grant. */
bool path_rules_show(const PathRules *rules, const char *path);

/* Whether the git rules hold at `path`. */
bool path_rules_guard_git(const PathRules *rules, const char *path);
/* What they take it for, unless a grant names it. This looks at the disk: see git_role_of(). */
GitRole path_rules_git_role(const PathRules *rules, int parent, const char *path);

/* network.unix_sockets, resolved. */
const StringList *path_rules_sockets(const PathRules *rules);
/* Whether network.unix_sockets lists the host's socket at `path`. */
bool path_rules_allow_socket(const PathRules *rules, const char *path);
