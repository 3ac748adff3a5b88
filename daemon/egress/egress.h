/* The warden's handle on a session's network: the sockets that catch lookups and connections inside, and
 * the egress process that serves them from outside, which starts on first use. */
#pragma once

#include <event2/event.h>

#include "daemon/sandbox/cgroup.h"
#include "daemon/sandbox/identity.h"
#include "proto/policy.h"

typedef struct Egress Egress;
typedef struct Requests Requests;
typedef struct Warden Warden;

typedef struct Traffic {
        _Atomic uint64_t sent, received; /* bytes, as the session sees it */
} Traffic;

/* What the warden lends. The functions borrow their JSON arguments. */
typedef struct EgressHost {
        Warden *warden;
        struct event_base *events;
        const char *session; /* its id */
        const Caller *caller;
        const CgroupGrip *grip;
        /* Appends a record to the audit log. */
        void (*record)(Warden *warden, json_object *record);
        /* Gives the whole array of requests that now wait for the user's answer. */
        void (*announce)(Warden *warden, json_object *requests);
} EgressHost;

/* As root, ahead of any request, inside the session's new network namespace, whose loopback is up. */
int egress_prepare(Egress **ret, Error *error);

/* The guard's end of its link to the egress process. The caller takes it over. */
int egress_take_guard_link(Egress *egress);

/* Whether this policy gives egress_configure() anything to do. */
bool egress_needs_configuring(const Policy *policy);
/* As root, inside that namespace again. */
int egress_configure(Egress *egress, const Policy *policy, Error *error);

/* In the host's namespace, with the caller's rights, before the command starts. Both arguments outlive
 * `egress`. */
int egress_arm(Egress *egress, const Policy *policy, const EgressHost *host, Error *error);

/* Serves session.allow, request.approve and request.reject. `params` come unchecked from the owner. */
int egress_call(Egress *egress, const char *method, json_object *params, json_object **ret, Error *error);

/* Takes in the records that the egress process has sent by now. */
void egress_catch_up(Egress *egress);

/* The queue of all that waits for the user's answer. */
Requests *egress_requests(const Egress *egress);
/* What has been relayed so far. */
const Traffic *egress_traffic(const Egress *egress);

/* Once the session's processes are gone: lets data that they sent drain for a bounded time, records the
 * last connections, and ends the egress process. */
void egress_finish(Egress *egress);
