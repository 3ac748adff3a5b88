/* What PathRules is made of, and the steps that build it. Only proto/paths*.c include this. */
#pragma once

#include "proto/paths.h"
#include "proto/pattern.h"
#include "proto/resolve.h"

typedef struct Grant {
        Resolved at;
        const PolicyEntry *entry;
        bool write;
        bool implied;   /* not named by its entry: a repository, or a part that the ceiling leaves */
        bool socket;    /* of network.unix_sockets */
        bool forgeable; /* reached through a link that this session could make */
        const char
                *alias; /* what the entry names, if a link leads on from there that some session could make */
} Grant;

/* An entry of files.hide or files.protect, under each of its names. */
typedef struct Restriction {
        const char *rule;
        const PolicyEntry *entry;
        bool hide;
        struct {
                Pattern *items;
                size_t count;
        } patterns;
        StringList links;   /* on the way to it, so they must stay */
        uint64_t unrelated; /* a bit for each hash that none of its links and prefixes has; 0 until all are
                               known */
} Restriction;

typedef struct PathBound {
        bool set;
        StringList paths;
        StringList names; /* of the same, before links were followed */
} PathBound;

struct PathRules {
        const Policy *policy;
        Resolved workspace;
        Resolved home, account_home; /* `path` is NULL if there is none */
        StringList sealed, sockets;
        PathBound most_read, most_write;
        StringList clamped; /* the ceiling's names for what it leaves of a default, such as /lib64 */
        struct {
                Grant *items;
                size_t count;
        } grants;
        struct {
                size_t *items;
                size_t count;
        } grant_order; /* their numbers, by path */
        struct {
                Restriction *items;
                size_t count;
        } restrictions;
        PlaceList places;
};

/* In this order. */
int paths_build_grants(PathRules *rules, Error *error);
int paths_build_restrictions(PathRules *rules, Error *error);
int paths_build_git(PathRules *rules, Error *error);
int paths_build_places(PathRules *rules, Error *error);

/* Puts a place in, in order, replacing any that has the same path. It leaves earlier pointers stale. */
Place *paths_put_place(PathRules *rules, PlaceKind kind, const char *path, bool directory);
/* The last part of paths_build_places(). */
int paths_place_devices(PathRules *rules, Error *error);

/* The folder that an entry's text starts from, or NULL if that is a home and there is none. */
const char *paths_anchor(const PathRules *rules, const char *text, const char *home, const char **ret_rest);
int paths_resolve_entry(const PathRules *rules, const char *key, const PolicyEntry *entry, Resolved *ret,
                        Error *error);

/* Whether `path` is one of `ancestors` or lies beneath one. */
bool paths_contain(const StringList *ancestors, const char *path);
bool paths_within_ceiling(const PathRules *rules, const char *path, bool write);

/* How many places have this path or one that sorts before it. */
size_t paths_places_up_to(const PathRules *rules, const char *path);
void paths_add_grant(PathRules *rules, Grant grant);
/* The deepest grant at or above `path`, and of several the last; or NULL. */
const Grant *paths_grant_of(const PathRules *rules, const char *path, bool write);
/* Grants `path` on behalf of `entry`, if it exists and the ceiling has room for it. */
void paths_imply_grant(PathRules *rules, const char *path, const PolicyEntry *entry, bool write);

Restriction *paths_add_restriction(PathRules *rules, const char *rule, const PolicyEntry *entry, bool hide);
/* Adds a plain path to a restriction, under every name that links give it. */
void restriction_cover(Restriction *restriction, const char *path);
/* The restriction that refuses reading or writing `path`, or NULL. */
const Restriction *paths_restriction_of(const PathRules *rules, const char *path, bool write);

/* The path to grant so that the program that was refused `path` gets on. NULL if that would be too wide. */
char *paths_grant_to_write(const PathRules *rules, const char *path);

/* Whether every session has this device, or folder of devices. */
bool paths_is_common_device(const char *path);

static inline bool shows_host(const Place *place) {
        return place->kind == PLACE_READ || place->kind == PLACE_WRITE;
}
