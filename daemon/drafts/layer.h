/* An overlay's upper folder, which holds what a draft has changed. It lies in the daemon's state, but a
 * session chose its content and may be changing it. So no link in it is followed and no device is opened. */
#pragma once

#include <sys/stat.h>

#include "proto/base.h"

typedef struct LayerEntry {
        char *path; /* relative; "." for the top */
        struct stat status;
        bool opaque;  /* a folder that shows nothing of the host's */
        bool renamed; /* a folder that shows what the host has under another name */
        bool copied;  /* a file that began as a copy of one of the host's */
} LayerEntry;

/* A folder comes before what it holds. */
typedef struct Layer {
        LayerEntry *items;
        size_t count;
} Layer;

/* Adds to `layer`. -ENAMETOOLONG if a path is longer than the kernel takes. */
int layer_list(int top, Layer *layer);
void layer_done(Layer *layer);
uint64_t layer_bytes(const Layer *layer);

/* Sets `copied`. */
void layer_find_copies(int top, Layer *layer);

/* Fills the empty folder `to`. */
int layer_copy(int from, const Layer *layer, int to);

/* These also serve for the trees that are handled with the caller's rights. */

/* Opens a relative path, through no link and on no other mount. */
int beneath_open(int top, const char *path, int flags);
/* The same for the folder that holds `path`. *ret_name is borrowed from it. */
int beneath_open_parent(int top, const char *path, const char **ret_name);
/* For reading. -ESTALE if it is not a plain file. */
int beneath_open_file(int top, const char *path);
int beneath_read_link(int top, const char *path, char **ret);
char *beneath_join(const char *folder, const char *name);

/* Removes a file, or a tree of any depth. One that is not there is no error. */
int beneath_remove(int parent, const char *name);

int content_copy(int from, int to);
/* Copies the extended attributes whose names start with `prefix`. Either descriptor may be O_PATH. */
int xattrs_copy(int from, int to, const char *prefix);

/* What the names of one file share. The caller frees it. */
char *inode_key(const struct stat *status);
