#include "daemon/backends/backend.h"

#ifndef AGENT_FILE
#define AGENT_FILE "build/sandboxd-agent"
#endif

__asm__(".pushsection .rodata\n.globl agent_start, agent_end\nagent_start:\n.incbin \"" AGENT_FILE "\"\n"
        "agent_end:\n.popsection");
extern const uint8_t agent_start[] __attribute__((visibility("hidden")));
extern const uint8_t agent_end[] __attribute__((visibility("hidden")));

AgentImage agent_image(void) {
        return (AgentImage){ agent_start, (uintptr_t) agent_end - (uintptr_t) agent_start };
}
