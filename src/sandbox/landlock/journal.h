/* Under Landlock, the sandbox and the user write one git folder. git opens a reflog once for each
 * line that it adds, so a list of the sandbox's opens tells its work from the user's.
 *
 * Nothing is enforced by it. */
#ifndef SANDBOX_LANDLOCK_JOURNAL_H
#define SANDBOX_LANDLOCK_JOURNAL_H

#include <stdbool.h>

bool journal_is_reflog(const char *path);

/* Appends the real path of a name in an open folder, and a NUL. A journal that cannot take it is
 * removed, since one with a gap would mislead. */
void journal_add(const char *journal, int folder, const char *name);

#endif
