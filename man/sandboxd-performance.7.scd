sandboxd-performance(7)

# NAME

sandboxd-performance - what a sandbox costs

# METHOD

*sudo make bench* takes these figures; *TOPICS=* selects among *startup*,
*files*, *network*, *sessions*, *drafts*, *scale*, *backends* and *microvm*. It
alternates between the contenders and reports medians, of 3 to 51 rounds. A
machine's speed drifts by 10 to 25%, so only the figures within one row can be
compared.

These are from an idle x86-64 virtual machine with two cores, Linux 7.3, cgroup
v1 and ext4, under the whole *default* policy. The times of *sbxctl run* include
making and ending the session. Cgroup v2 was not measured; there a session's
first process cannot be made ahead, so a first start will take longer.
*sandboxd-backends*(7) has the figures for gVisor and the microVM.

# STARTING

The comparison is with bubblewrap, unsharing every namespace. It has no system
call filter, cgroup or log.

[[ *Measure*
:] *bubblewrap*
:] *sandboxd*
:] *Ratio*
:[ *Target*
|  true, repeated with pauses
:  8.9 ms
:  6.3 ms
:  0.71
:  0.8, met
|  true, the first in a folder
:  9.8 ms
:  14.7 ms
:  1.49
:  0.8, missed
|  true, with no pause between runs
:  8.8 ms
:  14.7 ms
:  1.68
:  0.8, missed
|  200 runs, 8 at once
:  169/s
:  70/s
:  0.41
:  1, missed
|  an idle sandbox's PSS
:  0.39 MiB
:  0.98 MiB
:  2.5
:  1 MiB, met

The first row has 50 ms before each contender. In a run in which a repeated
*true* took 7.0 ms, it took 155 ms under Codex and 460 ms under srt, each through
its npm launcher.

## Rehearsals

The first row is fast because the session is built ahead. When two runs of one
user end within 2 seconds and differ only in their command, environment (but for
HOME), streams and name, the daemon builds a third and keeps it for 2 seconds. It
is used only if its paths, mounts, account and policies are still the same when
the request comes, and otherwise a new one is built. The _start_ record has
_rehearsed_. Until then it has no log and runs nothing, but its helpers show in
*ps*(1) and keep the workspace's file system busy.

There is none for a draft, a lasting session or another back end; for a stream
that writes to a file or a device other than _/dev/null_; or under a
*quota.pids* below 1024 or a *quota.memory* below 256M.

## Why the others miss

Without a pause, the rate follows the CPU time of a whole session. By *perf*(1),
that is about 25 ms against bubblewrap's 7, with no one large part:

[[ *Part*
:] *ms*
|  the mounts, and reading the mount table
:  3.5
|  starting the warden
:  2
|  the network namespace and its BPF program
:  2
|  making and removing five cgroups
:  1.5
|  resolving 200 paths, and again for a rehearsal
:  2
|  three or four forks
:  1.5
|  two seccomp filters and two Landlock domains
:  1.2
|  sbxctl and the command
:  3
|  JSON, messages, the log and page faults
:  the rest

If a built-in cache folder is missing from the home, each visible entry of the
home is mounted by itself, so a home with many entries starts more slowly than
the one measured.

# FILES

A floor is the kernel's mechanism alone, with no session and no check.

[[ *Measure*
:] *Native*
:] *Floor*
:] *sandboxd*
:] *Ratio*
:[ *Target*
|  parallel build, 32 C files
:  1917 ms
:  none
:  1971 ms
:  1.03
:  1.03, barely met
|  git status, 8,000 files
:  35 ms
:  none
:  45 ms
:  1.27
:  1.1, missed
|  grep -r, 8,000 files
:  168 ms
:  185 ms
:  202 ms
:  1.20
:  1.1, missed
|  the same, ten hide patterns
:  158 ms
:  none
:  561 ms
:  3.54
:  none
|  untar, 8,000 files
:  465 ms
:  944 ms
:  1600 ms
:  3.44
:  1.5, missed

The build's rounds differ by more than its margin. The cost of *git status* is
the session's start and end.

For *grep*, Landlock walks to the root at each open, to learn whether the file may
be truncated. Without that check *openat2*(2) could empty a protected file. With
a hide pattern that can match in the workspace, the guard is asked about every
open there; no verdict is kept, so that a file is hidden the moment that the host
renames it.

*tar* makes two calls a file that the guard must perform, which take six switches
between processes. The floor shows that these alone double the time. The guard
adds ten system calls a file to find the folder, its name and the descriptor, and
the warden 12 microseconds for the record.

Ten hide patterns over 50,000 files add 0.9 ms to a first start (target: 5 ms).

# NETWORK

The server is in another network namespace of the same machine.

[[ *Measure*
:] *Direct*
:] *sandboxd*
:] *Ratio*
:[ *Target*
|  a download of 2 GiB
:  2370 MiB/s
:  1409 MiB/s
:  0.59
:  0.5, met
|  300 new connections
:  101 ms
:  219 ms
:  2.16
:  2.5, met

1,000 connections at once hold. The slowest of 60 refusals took 9.9 ms (target:
100 ms).

# LASTING SESSIONS AND DRAFTS

[[ *Measure*
:] *Time*
:[ *Target*
|  true, by session.exec
:  2.7 ms; 2.9 plain spawns
:  2.5 spawns, missed
|  true, by sbxctl exec
:  4.9 ms; 5.2 plain spawns
:  2.5 spawns, missed
|  sbxctl pause
:  5.6 ms
:  5 ms, missed
|  sbxctl resume
:  3.6 ms
:  5 ms, met
|  sbxctl snapshot
:  22 ms
:  30 ms, met
|  sbxctl fork
:  34 ms
:  30 ms, missed

*sbxctl --version* takes 1.5 plain spawns and *true* one, which leaves nothing of
the target. The rest is identifying the caller, the keeper's fork, and the
messages between five processes, as the command waits until it is logged.

The paused session has 16 sleeping processes and a busy one, which shares the two
cores with the daemon: *pause* took from 2.6 to 10.5 ms. If a process is waiting
for the guard, it can take 200 ms. The draft has 100 changed files among 50,000;
a workspace of 100 files gives the same times. *fork* is a snapshot's copying,
followed by a first start.

# SCALE

Beside 1,000 live sessions of ten users, a repeated *true* took 8.4 ms against 8.2
on an idle daemon, and a first one 18.1 ms against 12.6 (target: 1.5 times, met).

In 45 idle seconds those sessions and their clients used no CPU time. The daemon
used 2.4 ms in 19 wake-ups (target: none, missed), as it looks whether any session
has run, and so may have written towards a disk quota.

With ten times as many rules (3,000), records in a log (10,000), ended sessions
(10,000) or live ones (1,000), no time grew more than 10.1 times, and no memory
more than 5.4 times.

# SEE ALSO

*sbxctl*(1), *sandboxd-backends*(7), *sandboxd-files*(7), *sandboxd-network*(7),
*sandboxd-drafts*(7)
