/* One executable plays every role. The first argument chooses it:
 *
 *   __worker      runs adapters and a project's Lua, in a jail          script/worker.h
 *   __refresher   has a runtime's CLI renew a login                     runtime/login/refresher.lua
 *   __remove      removes a large temp folder after its run has ended   base/scratch.lua
 *   __init        starts and ends the commands inside a sandbox         sandbox/init.h
 *   __landlock    an init that confines its commands, and their broker  sandbox/landlock/launch.h
 *   __seatbelt    the same on macOS                                     sandbox/seatbelt.h
 *   __container   attends a container's engine sandbox/container/launcher.h
 *   __machine     the same for a virtual machine, with a tunnel to it sandbox/container/launcher.h
 *   __guest       the init inside a container                           sandbox/container/guest.h
 *   __relay       the tunnel's end inside a virtual machine             sandbox/container/relay.h
 *
 * Anything else is a command, and the process its supervisor. A workspace's warden and a batch's
 * guard are hidden commands. Only the worker and the proxy (net/jailed.h) are jailed, and
 * docs/security.md says what they hold. Under bubblewrap or a container, the init and its keepers
 * are inside the sandbox. The other helpers are not confined, and read little that is hostile:
 *
 *   the broker      the arguments of the sandbox's system calls; the decoding is fuzzed
 *   a launcher      the frames of a virtual machine's tunnel; the decoding is fuzzed
 *   a warden        the output and the ports of a workspace's services
 *   the refresher   the answer of an MCP server's token endpoint; it holds the refresh token
 *   the remover     the names of a draft's files; it follows no link */
#ifndef SCRIPT_ROLES_H
#define SCRIPT_ROLES_H

#define REFRESHER_ARGUMENT "__refresher"
#define REMOVER_ARGUMENT "__remove"

/* Sets the process up. If the arguments ask for a helper, it becomes one and does not return. */
void roles_begin(int argc, char **argv);

#endif
