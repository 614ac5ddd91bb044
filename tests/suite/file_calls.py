"""Makes seeded random calls that change files, and prints how each ended and what is there afterwards."""

import contextlib
import errno
import os
import random
import stat

NAMES = ["a", "b", "c", "a", "b", "c", "..", "."]
FLAGS = [os.O_CREAT, os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW]
choice = random.Random(1).choice


def path():
    # At most one step up, from two levels down, so that nothing leads out of the working directory.
    steps = [choice(NAMES)] + [choice("abc.") for _ in range(choice([0, 0, 0, 1, 2]))]
    return "/".join(steps) + choice(["", "", "", "", "/"])


def link_text():
    return choice(["a", "b", "c", "a/b", "absent/c", os.getcwd() + "/a"])


def write(name, flags, mode):
    descriptor = os.open(name, flags, mode)
    try:
        return os.write(descriptor, b"x"), os.get_blocking(descriptor)
    finally:
        os.close(descriptor)


def write_to(name):
    return write, name, choice([os.O_WRONLY, os.O_RDWR]) | choice(FLAGS) | choice(FLAGS), mode()


def mode():
    # The owner keeps every right, so that it makes no difference who that is.
    return choice([0o700, 0o755, 0o777, 0o764])


CALLS = [
    lambda: write_to(path()),
    lambda: write_to(path()),
    lambda: (os.mkdir, path(), mode()),
    lambda: (os.rmdir, path()),
    lambda: (os.unlink, path()),
    lambda: (os.unlink, path()),
    lambda: (os.rename, choice("abc") + choice(["", "", "/", "/a"]), path()),
    lambda: (os.symlink, link_text(), path()),
    lambda: (lambda old, new: os.link(old, new, follow_symlinks=False), path(), path()),
    lambda: (os.chmod, path(), mode()),
    lambda: (os.truncate, path(), choice([0, 3])),
    lambda: (os.umask, choice([0, 0o022, 0o077])),
]

top = os.getcwd()
os.umask(0o022)
for number in range(40):
    os.makedirs(f"{top}/{number}/here")
    os.chdir(f"{top}/{number}/here")
    for _ in range(100):
        call, *arguments = choice(CALLS)()
        try:
            outcome = call(*arguments)
        except OSError as error:
            outcome = errno.errorcode[error.errno]
        print(call.__name__, arguments, outcome)
for directory, directories, files in sorted(os.walk(top)):
    for name in sorted(directories + files):
        with contextlib.suppress(OSError):
            found = os.lstat(f"{directory}/{name}")
            size = found.st_size if stat.S_ISREG(found.st_mode) else ""
            print(directory, name, oct(found.st_mode), size)
