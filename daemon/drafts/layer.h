/* An overlay's upper folder, which holds what a draft has changed. It lies in the daemon's state, but a
 * session chose its content and may be changing it. So no link in it is followed and no device is opened. */
#pragma once

#include "daemon/drafts/beneath.h"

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
