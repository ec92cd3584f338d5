/* Which control sequences may reach the user's terminal. Whatever is not listed is dropped.
 *
 * A query passes only if the program cannot choose the text of the reply. CSI 5 n never does: it
 * is the supervisor's, which knows by its reply that no earlier one is still on its way. */
#ifndef TERMINAL_SEQUENCES_H
#define TERMINAL_SEQUENCES_H

#include "terminal/modes.h"

/* Each takes what stands between the introducer and any terminator, and appends what may pass. */
void sequence_escape(struct modes *modes, const char *body, struct buffer *out);
void sequence_control(struct modes *modes, const char *body, struct buffer *out);
void sequence_command(struct modes *modes, const char *body, const char *end, struct buffer *out);

#endif
