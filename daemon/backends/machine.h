/* What QEMU's command line and the agent agree on about the virtual machine. */
#pragma once

#define MACHINE_ROOT_TAG "root"
#define MACHINE_SYSTEM_TAG "system"

/* From the range for benchmarks, beside the addresses that the session's resolver hands out. */
#define MACHINE_NETWORK "198.18.0.0/24"
#define MACHINE_NETMASK "255.255.255.0"
#define MACHINE_GATEWAY "198.18.0.1"
#define MACHINE_RESOLVER "198.18.0.2"
#define MACHINE_ADDRESS "198.18.0.3"
