#include "daemon/backends/backend.h"

#include "daemon/backends/runtimes.h"

static const Backend native_backend = { "native" };

static const Backend *const backends[BACKEND_COUNT] = {
        [BACKEND_NATIVE] = &native_backend,
        [BACKEND_GVISOR] = &gvisor_backend,
        [BACKEND_MICROVM] = &microvm_backend,
};

const Backend *backend_of(const Policy *policy) {
        return backends[policy->backend];
}

bool backend_has_guest(const Policy *policy) {
        return backend_of(policy)->launch;
}

int backend_prepare(Policy *policy, json_object *runtimes, Error *error) {
        const Backend *backend = backend_of(policy);

        int r = runtimes_check_backend(runtimes, backend->name, error);
        if (r < 0 || !backend->prepare)
                return r;
        r = backend->prepare(policy, runtimes, error);
        return r < 0 ? error_prefix(error, r, "backend %s", backend->name) : 0;
}

static json_object *limit_pack(const Limit *limit) {
        json_object *packed = json_new_object();

        json_set_int(packed, "value", (int64_t) limit->value);
        json_set_int(packed, "origin", limit->origin);
        return packed;
}

static Limit limit_unpack(json_object *packed) {
        return (Limit){ (uint64_t) json_get_int(packed, "value", 0),
                        (Origin) json_get_int(packed, "origin", 0) };
}

void backend_plan(const Policy *policy, json_object *plan) {
        Policy outside = *policy;

        if (backend_has_guest(policy)) {
                json_object *guest = json_new_object();

                json_set(guest, "policy", policy_pack(policy));
                json_set(guest, "memory", limit_pack(&policy->limits.memory));
                json_set(guest, "cpus", limit_pack(&policy->limits.cpus));
                json_set(guest, "pids", limit_pack(&policy->limits.pids));
                json_set(plan, "guest", guest);
                outside.syscalls.allow = outside.syscalls.deny = (EntryList){};
        }
        json_set(plan, "policy", policy_pack(&outside));
}

GuestLimits backend_limits(const Sandbox *sandbox) {
        json_object *guest = json_get(sandbox->plan, "guest");

        return (GuestLimits){ limit_unpack(json_get(guest, "memory")), limit_unpack(json_get(guest, "cpus")),
                              limit_unpack(json_get(guest, "pids")) };
}
