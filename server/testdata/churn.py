"""Changes directories at random, and prints all that can be seen of them. The arguments are a seed, a count of changes, and the directories."""

import errno
import hashlib
import os
import random
import shutil
import stat
import sys

NAMES = ["a", "b", "c", os.fsdecode(b"\xff :,\n")]


def some_path(rng, top):
    path = top
    while rng.random() < 0.6 and (dirs := sorted(entry.name for entry in os.scandir(path) if entry.is_dir(follow_symlinks=False))):
        path = os.path.join(path, rng.choice(dirs))
    return os.path.join(path, rng.choice(NAMES))


def write(path, mode, text):
    if not os.path.lexists(path) or stat.S_ISREG(os.lstat(path).st_mode):
        with open(path, mode) as file:
            file.write(text)
        os.utime(path, (1, 1))  # so that only the content tells two versions apart


def change(rng, top):
    path, other, text = some_path(rng, top), some_path(rng, top), str(rng.randrange(10, 99))
    is_system = top == "/opt"  # there, a directory of the image cannot be renamed, and a write parts hard links
    changes = [
        *[lambda: os.mkdir(path)] * 4,
        *[lambda: write(path, "w", text)] * 3,
        lambda: write(path, "a", text),
        *[lambda: is_system and os.path.isdir(path) or os.rename(path, other)] * 3,
        lambda: os.remove(path),
        lambda: shutil.rmtree(path) if stat.S_ISDIR(os.lstat(path).st_mode) else None,
        lambda: (shutil.rmtree(path), os.mkdir(path)) if stat.S_ISDIR(os.lstat(path).st_mode) else None,
        lambda: os.symlink("/missing/" + text, path),
        lambda: is_system or stat.S_ISREG(os.lstat(path).st_mode) and os.link(path, other),
        lambda: os.chmod(path, 0o700 | int(text) & 0o77),
        *[lambda: os.setxattr(rng.choice([path, os.path.dirname(path)]), "user.note", text.encode())] * 2,
        lambda: os.removexattr(os.path.dirname(path), "user.note"),
        lambda: os.mkfifo(path),
    ]
    try:
        rng.choice(changes)()
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"


def attributes(path):
    return [os.getxattr(path, name) for name in os.listxattr(path, follow_symlinks=False) if name.startswith("user.")]


def show(path):
    info = os.lstat(path)
    facts = [oct(info.st_mode), attributes(path)]
    if stat.S_ISLNK(info.st_mode):
        facts.append(os.readlink(path))
    if stat.S_ISREG(info.st_mode):
        with open(path) as file:
            facts += [file.read(), info.st_mtime, info.st_nlink]
    return [facts, {name: show(os.path.join(path, name)) for name in sorted(os.listdir(path))} if stat.S_ISDIR(info.st_mode) else None]


generator = random.Random(sys.argv[1])
outcomes = [change(generator, top) for top in sys.argv[3:] for _ in range(int(sys.argv[2]))]
print(ascii([(attributes(top), show(top)[1]) for top in sys.argv[3:]]))
print(hashlib.sha256(repr(outcomes).encode()).hexdigest(), file=sys.stderr)
