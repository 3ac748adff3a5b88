/* What would make one tree like another. Only the paths that layers name are looked at, so the cost follows
 * the size of the changes. All of this runs with the caller's rights. */
#pragma once

#include "daemon/drafts/layer.h"

typedef enum Obstacle {
        OBSTACLE_NONE,
        OBSTACLE_CONFLICT,  /* the host has changed it too */
        OBSTACLE_PROTECTED, /* the rules refuse it */
        OBSTACLE_FAILED,    /* a system call did */
} Obstacle;

typedef struct Pair {
        char *path;
        struct stat old, new; /* a mode of 0: there is none */
        bool differs;
        bool same_content; /* also of two folders, or two FIFOs */
        bool selected, done;
        bool in_the_way; /* the old one must go before anything can be put at this path, or above it */
        Obstacle obstacle;
        char *reason;
} Pair;

/* Sorted by path, each folder just before what it holds. */
typedef struct Changes {
        int old, new;         /* the two trees */
        const char *reserved; /* the name of files on their way, which is passed over */
        Pair *items;
        size_t count;
} Changes;

/* On failure *ret_path is the path at fault. */
int changes_find(Changes *changes, const Layer *hints, char **ret_path);
void changes_done(Changes *changes);

/* Takes `reason` over. */
void pair_obstruct(Pair *pair, Obstacle obstacle, char *reason);

/* Whether a relative path is `folder` or lies beneath it. */
bool path_within(const char *path, const char *folder);
bool path_has_name(const char *path, const char *name);
/* The mode is 0 if there is nothing at `path`. */
int path_examine(int top, const char *path, struct stat *ret);
/* What a file keeps when it is renamed or copied into the layer: size and time. The caller frees it. */
char *likeness_key(const struct stat *status);
/* The same with its mode and a digest of its content. */
int sameness_key(int top, const char *path, char **ret);
