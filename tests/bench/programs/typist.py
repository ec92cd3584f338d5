"""Usage: typist.py KEYS READY COMMAND...

Starts COMMAND on a terminal. Prints the milliseconds until it shows READY or, if KEYS is not 0,
those until the echo of each of that many keys."""

import os
import pty
import signal
import sys
import termios
import time

REPLIES = {b"\033[c": b"\033[?62c", b"\033[5n": b"\033[0n", b"\033[6n": b"\033[1;1R"}


def read(terminal):
    shown = os.read(terminal, 65536)
    for query, reply in REPLIES.items():
        os.write(terminal, reply * shown.count(query))
    return shown


def milliseconds_until(terminal, text, started):
    shown = b""
    while text not in shown:
        shown += read(terminal)
    return (time.perf_counter() - started) * 1000


def main(keys, ready, *command):
    started = time.perf_counter()
    pid, terminal = pty.fork()
    if pid == 0:
        termios.tcsetwinsize(0, (40, 100))
        os.execvp(command[0], command)
    ready_ms = milliseconds_until(terminal, ready.encode(), started)
    if keys == "0":
        print(ready_ms)
    for _ in range(int(keys)):
        time.sleep(0.002)
        started = time.perf_counter()
        os.write(terminal, b"~")
        print(milliseconds_until(terminal, b"~", started))
    os.kill(pid, signal.SIGTERM)
    try:
        while read(terminal):
            pass
    except OSError:
        pass  # Linux reports a terminal's end as an error.
    os.waitpid(pid, 0)


main(*sys.argv[1:])
