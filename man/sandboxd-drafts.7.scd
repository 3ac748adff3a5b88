sandboxd-drafts(7)

# NAME

sandboxd-drafts - a copy-on-write workspace, its snapshots and forks

# DESCRIPTION

With *--draft*, or *"draft": true* in a policy, a session sees its workspace at the
usual path, but what it changes there is kept in a draft. The real folder is
untouched until you apply the draft.

```
sbxctl run --draft ./refactor.sh
sbxctl diff --stat
sbxctl apply src          # or all of it, or: sbxctl discard
```

*sbxctl run* ends with up to ten of the project's changes. After them come up to ten
that *apply* would refuse, with a count of the rest, and each change to a
repository's hooks or settings. Git's records, such as objects, refs and the index,
take one line for each repository.

A draft has its session's id and name. It outlives the session, the daemon, a
reboot and the retention of logs. Every command works whether or not the session
still runs. If it does, its processes stand still during *apply*, *discard*,
*snapshot*, *restore* and *fork*, provided that the daemon has a freezer cgroup.

Only the workspace is copy-on-write. Tool caches and paths that *--write* grants
elsewhere are written directly. A git repository that lies outside the workspace,
as that of a linked worktree or a subfolder does, is read-only in a draft unless
*--write* names it. So that git finds it from within the draft's file system,
*GIT_DISCOVERY_ACROSS_FILESYSTEM* is 1 unless you set it. The rules of
*sandboxd-files*(7) hold as in any session.

# DIFF

*sbxctl diff* compares the draft with the real folder as it is now, and prints a
patch for *git apply*, binary files and links included. A rename appears as a
deletion and an addition. A change of times, group or extended attributes alone
is no change.

The patch leaves out what git cannot take: paths in _.git_, empty folders, FIFOs,
and modes other than the executable bit. It also leaves out hidden and unreadable
files. *--stat* lists all of these, and *apply* does not work from the patch.

# APPLY

*sbxctl apply* runs with your own rights. It carries over content, modes,
modification times, symbolic links, hard links made in the draft, FIFOs, ACLs,
*user.* attributes, deletions and renames. Each file is written under the name
_.sandboxd-applying-ID_ and renamed into place, so it is a new file that belongs to
you. No link is followed.

It refuses a change, keeps that in the draft and goes on with the rest, if:

- the host has changed the same path meanwhile. *--force* overrides this alone.
- *files.protect*, *files.hide* or the git rules forbid it. They are checked again,
  against the real folder and the administrator's ceiling as they are now.
- you may not read the file or write its folder.

If *apply* is interrupted, each file is either old or new, and running it again
completes the work. Once all of an ended session's draft is applied and on disk,
the draft is emptied.

Before it starts, *apply* copies every renamed folder into the draft. A running
process whose current folder is in one of them must enter it again.

# WHEN THE HOST EDITS THE FOLDER

A draft is not a copy: where it has no change, it shows the real folder. A running
session usually sees the host's edits there, but may go on seeing a file that the
host has replaced, or miss a new one that it looked for earlier. A fork sees the
folder afresh. Where the draft has its own version of a file, that hides the
host's.

A path is in conflict if the draft has changed it, and the host has changed it too
since the draft began or since the two were last found alike. This goes by the
file's change time, so *touch* counts, and so does an edit that the session saw
before it made its own. *apply* does not merge: compare the two with
*sbxctl diff SESSION PATH*, and edit the real file yourself.

A moved file is known by its content, mode and modification time. If the draft has
changed one of those as well, and the host has meanwhile changed the folder that it
is to go in, it is in conflict too: the draft cannot tell it from an edited file that
the host has deleted. Until the draft is emptied, a folder may also count as changed
by the host if an interrupted *apply* changed it, or if *apply* made it in a folder
that the host had changed.

These cases are not noticed, until *diff*, *apply* or the end of *run* has once seen
the path changed in the draft:

- The host deletes a file that the draft has replaced by a rename, as editors do,
  or a folder, symbolic link or file with several hard links that the draft has
  changed. *apply* brings it back.
- The host deletes a file, and a running session that still sees it then changes it.
  *apply* brings it back.
- The host deletes a file that the draft has copied but not changed, as a *chmod*
  to the same mode does, and the draft has deleted or edited an exact twin of it.
  That looks like a move, and *apply* brings it back.
- The host moves a whole folder of older files into place.
- The workspace is on a server whose clock lags.

A folder that a draft has renamed shows what the host has under the former name.
If the host removes that, as applying the same rename from another fork does, the
files that the draft had not changed vanish from it and from its snapshots.

# SNAPSHOTS AND FORKS

```
sbxctl start --draft --name base
sbxctl exec base make
sbxctl snapshot base built
sbxctl fork base --name one
sbxctl fork base --name two
sbxctl exec one ./first-fix.sh
sbxctl exec two ./second-fix.sh
sbxctl apply two
sbxctl rm --force base one two
```

A snapshot and a fork copy the draft's changes, so their cost follows the size of
those and not of the workspace. On a file system with reflinks, the copies share
their blocks. *sandboxd-performance*(7) has figures.

Only the workspace's files are saved. Process memory is not, and neither are _/tmp_
and tool caches. *restore* changes the files under a running session's processes.
A fork is a lasting session with no process and no main command. It has the policy
that its original asked for, without the hosts allowed since; so a fork of a
running session that publishes a port is refused. It has the original's
environment if that is a lasting session and still runs, and else yours.

A snapshot holds changes, not the folder beneath them. Restoring one after an
*apply* does not undo what was applied at other paths.

# STORAGE

Drafts are kept in _/var/lib/sandboxd/users/UID/drafts_, which only root can enter.
The policy as it was asked for is stored there too, *env.set* included. Every record
has a version. A draft of an unknown version is refused, and kept.

Changes go only by *apply*, *discard*, *restore* and *rm --force*; snapshots only by
the last. An empty draft goes when its session's log does. *sbxctl drafts* lists
what you have.

All of a user's drafts and snapshots count against *quota.drafts* in
*sandboxd.json*(5). Past it, new ones are refused, and running draft sessions are
stopped at the next measurement. Copies of different drafts that are made at once
are each checked against the same room. *diff*, *apply*, *discard* and *rm* still work.

# LIMITS

- The kernel needs overlayfs. The state folder must be on a file system that can
  hold an overlay's upper layer, such as ext4, XFS or Btrfs, and not NFS. Drafts
  are tested with ext4.
- A workspace that has another file system mounted inside it is refused.
- A draft takes both levels of stacking that the kernel allows. So a workspace that
  is itself on overlayfs or eCryptfs, as a container's root often is, is refused.
- The real folder is read with your rights alone. A file of the host's that you may
  not read cannot be moved, linked or given another mode in a draft, even if it is
  yours. A folder of the host's that you may not read or search stays so, whatever
  mode the draft gives it. If the draft has changes in such a folder, *diff* and
  *apply* may fail until you change its mode on the host.
- When the host closes a folder, the draft keeps its own copies of files in it. A
  running session may also still reach files and folders in it that it had looked
  up before, as far as their own modes allow, as if it held them open.
- A deleted file that a session holds open takes up space outside *quota.drafts*.
- Changing a file copies the whole of it into the draft, and parts it from its
  other hard links.
- A file of the host's gets another inode number when the draft first links it. So
  *git clone* of a repository in the workspace needs *--no-hardlinks*.
- A patch shows a file of more than 32 MiB as binary.
- A draft with a path longer than 4095 bytes can only be discarded, and exceeds
  the quota until it is.
- The end of a draft session and a complete *apply* wait until the file system is
  written to its disk, which takes longer while other programs write much.
- These commands run outside *quota.memory* and *quota.pids*, 32 at a time for each
  user. A patch takes up space outside *quota.drafts* while its reader has it open.
- A draft's files whose modes shut out their own owner, such as Go's module cache,
  are compared and applied from a user namespace that maps only your ids. Where
  users may not make one, that fails until you change those modes in the draft.

# SEE ALSO

*sbxctl*(1), *sandboxd-sessions*(7), *sandboxd-files*(7), *sandboxd-protocol*(7)
