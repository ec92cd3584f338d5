/* What the supervisor tells a proxy. It carries each command out on a proxy of its own that never
 * listens, and so finds a bad setting at once, before it sends the command to the proxy's process.
 */
#ifndef NET_COMMAND_H
#define NET_COMMAND_H

#include "net/proxy.h"
#include "process/protocol.h"

enum {
    COMMAND_MAX_TEXTS = 6
};

/* The comments list the texts. */
enum command_type {
    COMMAND_CONFIGURE, /* token, http_proxy, https_proxy, no_proxy, ca_file, ca_dir */
    COMMAND_RULES,     /* `number` is the reach, and `bytes` an array of host_rule */
    COMMAND_AUTHORITY, /* key, certificate */
    COMMAND_ROUTE,     /* name, url, placeholder, credential, header; `number` has route_flags */
    COMMAND_ADMIT,     /* host; `number` is the port */
    COMMAND_TURN_AWAY, /* the same */

    /* The first text of these names a route. */
    COMMAND_PATH,       /* prefix */
    COMMAND_SCOPE,      /* methods or NULL, pattern, variable */
    COMMAND_HEADER,     /* name, value */
    COMMAND_CREDENTIAL, /* credential */
    COMMAND_WITHHOLD,   /* text, stand-in */
    COMMAND_DORMANT,    /* `number` is 0 or 1 */
    COMMAND_REFUSE,     /* message or NULL; `number` is 1 for turns only */
    COMMAND_METER,      /* `number` is 1 if strict */
    COMMAND_USAGE_UNASKED,
    COMMAND_SIDE_HEADER, /* name */
    COMMAND_RELEASE,

    /* Only the proxy's process carries these out. Three come with a listening socket. */
    COMMAND_LISTEN,       /* `number` is 1 if our own user needs no token */
    COMMAND_LISTEN_ROUTE, /* route */
    COMMAND_FORWARD,      /* `number` is the host's port */
    COMMAND_CONFINE,
    COMMAND_GO_ON, /* the supervisor has dealt with the last event */
};

enum route_flag {
    ROUTE_FLAG_HOST = 1 << 0,
    ROUTE_FLAG_INTERCEPT = 1 << 1,
    ROUTE_FLAG_NEEDS_RULE = 1 << 2,
    ROUTE_FLAG_WAITS = 1 << 3,
    ROUTE_FLAG_DORMANT = 1 << 4,
    ROUTE_FLAG_READ_ONLY = 1 << 5,
};

struct command {
    enum command_type type;
    const char *texts[COMMAND_MAX_TEXTS];
    int number;
    struct span bytes;
};

bool command_apply(struct proxy *proxy, const struct command *command, struct error *error);

struct message command_encode(const struct command *command);

/* The result points into the message. */
struct command command_decode(const struct message *message);

#endif
