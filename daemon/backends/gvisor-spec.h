/* The OCI description of gVisor's guest: the session's root, with the agent as process 1 and the caller's
 * ids. */
#pragma once

#include "daemon/backends/backend.h"

/* Returns a new file in memory that holds it. */
int gvisor_spec_open(const Sandbox *sandbox, const char *agent);
