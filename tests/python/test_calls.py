"""What each call gives. These run on every target."""

import asyncio
import errno
import hashlib
import random
import subprocess

import pytest

from sandbridge import AsyncSandbox, OutputLimitError, RunTimeoutError, Sandbox, SandboxError, SandboxGoneError

MIB = 1 << 20
NOISE = random.Random(1).randbytes(5 * MIB + 17)


def sh(box, script, **arguments):
    return box.run(["sh", "-c", script], **arguments)


@pytest.mark.parametrize(
    "argv",
    [
        ["sort"],
        ["printf", "%s|", "", " a b ", "$HOME `id` *", "é\n", "-n"],
        ["sh", "-c", r"printf '\377\0\r\033[31m'; printf '\376' >&2; exit 7"],
        ["sh", "-c", 'pwd; echo "$PWD $WORD"; head -c 1'],
    ],
)
def test_a_run_gives_what_subprocess_does(box, argv):
    place = {"cwd": "/usr/lib", "env": {"LC_ALL": "C", "WORD": "a=b 'c'", "PATH": "/usr/bin:/bin"}}
    ours = box.run(argv, stdin=b"b\n\xff\na\n", **place)
    theirs = subprocess.run(argv, input=b"b\n\xff\na\n", capture_output=True, **place)
    assert (ours.exit_code, ours.stdout, ours.stderr) == (theirs.returncode, theirs.stdout, theirs.stderr)


def test_large_input_and_output_are_whole(box):
    done = sh(box, "tee copy; cat copy >&2", stdin=NOISE)
    assert done.stdout == NOISE and done.stderr == NOISE
    assert box.run(["head", "-c", "3"], stdin=NOISE).stdout == NOISE[:3]
    assert sh(box, "exec <&-; sleep 0.2; echo on", stdin=NOISE).stdout == b"on\n"


def test_output_is_whole_up_to_its_limit_and_then_an_error(box):
    assert len(box.run(["head", "-c", "1000", "/dev/zero"], max_output=1000).stdout) == 1000
    for argv in ["head", "-c", "1001", "/dev/zero"], ["yes"]:
        with pytest.raises(OutputLimitError, match="1 KB") as raised:
            box.run(argv, max_output=1000)
        assert len(raised.value.result.stdout) == 1000


def test_output_streams_before_the_run_ends(box):
    pieces = []

    def take(output):
        pieces.append(output)
        box.write("go-on", "")

    done = sh(box, "echo first; until [ -e go-on ]; do sleep 0.05; done; echo last >&2", on_output=take, timeout=60)
    assert pieces == [("stdout", b"first\n"), ("stderr", b"last\n")] and done.stdout == b""


def test_signals_timeouts_and_failed_starts_are_told_apart(box):
    assert sh(box, "kill -TERM $$").exit_code == 143
    with pytest.raises(TimeoutError) as raised:
        sh(box, "echo begun; while :; do :; done & wait", timeout=1)
    assert raised.value.result.stdout == b"begun\n" and raised.value.result.cpu_seconds > 0.02
    with pytest.raises(FileNotFoundError) as missing:
        box.run(["no-such-program"])
    with pytest.raises(FileNotFoundError) as no_directory:
        box.run(["true"], cwd="no/such/place")
    assert (missing.value.filename, no_directory.value.filename) == ("no-such-program", "no/such/place")
    with pytest.raises(PermissionError):
        box.run(["/etc/passwd"])


@pytest.mark.parametrize(
    ("argv", "arguments", "words"),
    [
        ([], {}, "argv is empty"),
        ("ls -l", {}, "list of strings"),
        (["echo", "a\0b"], {}, "zero byte"),
        (["true"], {"env": {"A=B": "c"}}, "name of a variable"),
        (["true"], {"env": {"A": 1}}, "expected a string"),
        (["true"], {"timeout": -1}, "timeout"),
        (["true"], {"max_memory": 1 << 50}, "max-memory"),
    ],
)
def test_a_wrong_argument_is_named(box, argv, arguments, words):
    with pytest.raises((ValueError, TypeError), match=words):
        box.run(argv, stdin=b"unread" * 100_000, **arguments)
    assert box.run(["true"]).exit_code == 0


def test_usage_is_what_the_process_itself_finds(box):
    code = """
import resource, time
held = bytearray(80 << 20)
while time.process_time() < 0.3: pass
time.sleep(0.5)
print(time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""
    done = box.run(["python3", "-c", code])
    seconds, kilobytes = map(float, done.stdout.split())
    assert seconds <= done.cpu_seconds < seconds + 0.25
    assert done.peak_memory == pytest.approx(kilobytes * 1024, rel=0.05) and done.peak_memory > 80 * MIB


def test_what_earlier_calls_needed_is_not_held_against_a_run(box):
    with pytest.raises(OutputLimitError, match="exception's message"):
        box.python("raise ValueError('x' * 15_000_000)")
    done = box.run(["true"], max_memory=16 * MIB)
    assert (done.exit_code, done.out_of_memory) == (0, False)
    assert done.peak_memory < 16 * MIB


@pytest.mark.parametrize(
    "code",
    [
        "x = b'x' * (120 << 20)",
        "import time; x = b'x' * (120 << 20); time.sleep(60)",
        "import os, time; os.fork(); os.fork(); x = b'x' * (40 << 20); time.sleep(60)",
    ],
)
def test_a_run_has_its_own_limit_on_memory(box, code):
    over = box.run(["python3", "-c", code], max_memory=100 * MIB)
    assert (over.exit_code, over.out_of_memory) == (137, True)
    within = box.run(["python3", "-c", code.replace("60", "0.2")], max_memory=400 * MIB)
    assert (within.exit_code, within.out_of_memory) == (0, False)


def test_files_are_bytes_anywhere(box):
    box.write("/tmp/new/deep/a b.bin", NOISE)
    assert box.run(["sha256sum", "/tmp/new/deep/a b.bin"]).stdout[:64].decode() == hashlib.sha256(NOISE).hexdigest()
    assert box.read("/tmp/new/deep/a b.bin") == NOISE
    sh(box, "echo long old text > script; chmod 700 script; ln script twin; ln -s script link")
    box.write("link", "é")
    assert sh(box, "cat twin; test -x script -a -L link").stdout == "é".encode()
    box.write("twin", b"")
    assert box.read("script") == b""
    assert box.read("/etc/passwd") == box.run(["cat", "/etc/passwd"]).stdout
    assert box.read("/proc/meminfo").startswith(b"MemTotal")


def test_files_fail_with_the_systems_errors(box, is_root):
    sh(box, "echo kept > plain; echo > closed; chmod 0 closed; mkfifo pipe; ln -s loop loop")
    for path, number in [("/tmp", errno.EISDIR), ("plain/below", errno.ENOTDIR), ("loop", errno.ELOOP)]:
        for use in box.read, lambda it: box.write(it, NOISE):
            with pytest.raises(OSError) as raised:
                use(path)
            assert (raised.value.errno, raised.value.filename) == (number, path)
    with pytest.raises(FileNotFoundError):
        box.read("absent")
    if is_root:
        assert box.read("closed") == b"\n"
    else:
        with pytest.raises(PermissionError):
            box.read("closed")
        with pytest.raises(OSError, match=r"Read-only|denied"):
            box.write("/usr/new", b"")
    with pytest.raises(OSError, match="Invalid argument"):
        box.read("pipe")
    with pytest.raises(OSError, match="too large"):
        box.read("plain", max_size=4)
    assert box.read("plain", max_size=5) == b"kept\n"


def test_a_planted_link_does_not_lead_into_the_guest(box):
    sh(box, "ln -s /proc/self/maps planted; ln -s /proc/version harmless")
    assert box.read("harmless")
    with pytest.raises(PermissionError):
        box.read("planted")


def test_a_cell_has_a_value_whole_output_and_an_exception(box):
    assert box.python("x = 6 * 7; x").value == "42"
    assert box.python("print('a\\rb' * 500_000, end='')").stdout == "a\rb" * 500_000
    assert box.python("'v' * 100_000").value == repr("v" * 100_000)
    failed = box.python("def f(): raise KeyError('k' * 100_000)\nf()")
    assert (failed.error.name, failed.error.message) == ("KeyError", repr("k" * 100_000))
    assert "in f" in failed.error.traceback and failed.error.traceback == failed.stderr
    assert box.python("raise ValueError('\\ud800 \\0')").error.message == "\\ud800 \0"
    assert box.python("1 +").error.name == "SyntaxError"
    assert box.python("raise SystemExit(3)").error.message == "exit code 3"
    thrown = box.javascript("throw new RangeError('far')").error
    assert (thrown.name, thrown.message) == ("RangeError", "far") and "<cell" in thrown.traceback
    for code in "while True: print('flood')", "'v' * 3_000_000":
        with pytest.raises(OutputLimitError):
            box.python(code, max_output=100_000)
    with pytest.raises(RunTimeoutError):
        box.python("while True: pass", timeout=0.5)
    assert box.python("x").value == "42"


def test_libraries_and_pictures(box):
    code = "import PIL.Image; PIL.Image.new('RGB', (3, 2))"
    [picture] = box.python(code, libraries=["pillow"]).pictures
    assert picture.mime_type == "image/png" and picture.data.startswith(b"\x89PNG")
    box.install("six")
    assert box.run(["python3", "-c", "import six, PIL"]).exit_code == 0
    with pytest.raises(SandboxError, match="installing"):
        box.install("six==0.0.0.1")


def test_a_job_gives_every_byte_and_can_be_stopped(box):
    box.write("noise", NOISE)
    job = box.spawn(["sh", "-c", "echo ready >&2; until [ -e begin ]; do sleep 0.05; done; cat noise; exit 4"])
    assert job.read() == ("stderr", b"ready\n")
    box.write("begin", "")
    assert b"".join(output.data for output in job) == NOISE
    assert job.wait().exit_code == 4

    server = box.spawn(["sh", "-c", "trap 'echo bye; exit' TERM; echo up; sleep 600 & wait"])
    assert server.read().data == b"up\n"
    assert server.stop().stdout == b"bye\n"
    with pytest.raises(OutputLimitError):
        list(box.spawn(["yes"], max_output=1000))
    with pytest.raises(FileNotFoundError):
        box.spawn(["no-such-program"]).wait()


def test_output_that_passes_through_a_child_is_whole_or_has_a_notice(box):
    assert box.run(["bash", "-c", "exec > >(sort -n); seq 300000"]).stdout.split()[-1] == b"300000"
    [notice] = sh(box, "sleep 5 & echo left").notices
    assert "not kept" in notice.message


def test_many_unread_jobs_are_all_kept(box):
    jobs = []
    for number in range(40):
        jobs.append(box.spawn(["sh", "-c", f"sleep 0.02; echo {number}"]))
        box.run(["sleep", "0.01"])
    assert [int(job.wait().stdout) for job in jobs] == list(range(40))


def test_only_a_name_shares_state(settings):
    with Sandbox(**settings) as first, Sandbox(**settings) as second:
        first.python("x = 1; open('mine', 'w').close()")
        assert second.python("x").error.name == "NameError" and second.run(["ls"]).stdout == b""
        with first.fork() as copy:
            assert copy.python("x += 1; x").value == "2" and copy.read("mine") == b""
        with Sandbox(first.name, **settings) as same:
            assert same.python("x").value == "1"
        first.checkpoint()
        first.python("x = 5")
        first.restore()
        assert first.python("x").value == "1"

        Sandbox(first.name, **settings).end()
        with pytest.raises(SandboxGoneError, match="ended"):
            first.python("x")
    with pytest.raises(SandboxGoneError):
        Sandbox(second.name, create=False, **settings).run(["true"])


@pytest.mark.anyio
async def test_async_calls_overlap_and_can_be_cancelled(settings):
    async with AsyncSandbox(**settings) as box:
        await box.run(["mkfifo", "meeting"])
        heard, _ = await asyncio.gather(box.run(["cat", "meeting"]), box.run(["tee", "meeting"], stdin=NOISE))
        assert heard.stdout == NOISE
        assert [output async for output in await box.spawn(["echo", "job"])] == [("stdout", b"job\n")]

        await asyncio.gather(box.write("both", b"a" * 3 * MIB), box.write("both", b"b" * 2 * MIB))
        assert await box.read("both") in (b"a" * 3 * MIB, b"b" * 2 * MIB)

        job, read, patience = await box.spawn(["seq", "900000"]), [], 0.001
        while read[-1:] != [None]:
            try:
                read.append(await asyncio.wait_for(job.read(), patience))
                patience = 0.001
            except asyncio.TimeoutError:
                patience *= 2
        assert b"".join(output.data for output in read[:-1]) == subprocess.check_output(["seq", "900000"])

        begun = asyncio.Event()
        script = "echo $$ > pid; echo; exec sleep 600"
        sleeping = asyncio.ensure_future(box.run(["sh", "-c", script], on_output=lambda _: begun.set()))
        await begun.wait()
        sleeping.cancel()
        await box.run(["sh", "-c", "while kill -0 $(cat pid); do sleep 0.05; done"], timeout=60)
