"""A command on a terminal behaves as it does outside, and never holds the caller's terminal."""

import os
import signal
import subprocess
import termios

import pytest

from harness import SBXCTL, is_alive, wait_until
from harness.process import state_of
from screen import CTRL_C, CTRL_D, CTRL_Z, PROMPT, TO_BE_HUNG_UP, screens

pytestmark = pytest.mark.heavy


def run(screen, script, *flags, **options):
    return screen.start(SBXCTL, "run", *flags, "-c", script, **options)


def command_state(user):
    (session,) = user.sessions()
    return state_of(session["pid"])


def test_the_pty_is_the_sessions_own_with_the_callers_size_and_settings(screen):
    modes = screen.modes()
    modes[6][termios.VERASE] = b"\b"
    termios.tcsetattr(screen.slave, termios.TCSANOW, modes)
    screen.resize(31, 97)
    script = "stty size; stty -a | grep -o 'erase = ^H'; stat -Lc %d:%i /dev/stdin; echo own >/dev/tty"
    assert screen.finish(run(screen, script)) == 0
    size, erase, device, own = screen.shown.splitlines()
    outer = os.fstat(screen.slave)
    assert (size, erase, own) == ("31 97", "erase = ^H", "own")
    assert device != f"{outer.st_dev}:{outer.st_ino}"


@pytest.mark.parametrize("terminals", ["012", "0", "1", "2", "12", ""])
def test_only_the_streams_that_were_terminals_are_terminals(screen, terminals):
    pipes = {name: subprocess.PIPE for fd, name in enumerate(("stdin", "stdout", "stderr"))
             if str(fd) not in terminals}
    script = 'for fd in 0 1 2; do [ -t $fd ] && t=$t$fd; done; echo "<$t>" >/dev/tty; echo out; echo err >&2'
    result = run(screen, script, **pipes).finish().ok()
    screen.expect(f"<{terminals}>\r\n")
    assert result.out == ("" if "1" in terminals else "out\n")
    assert result.err == ("" if "2" in terminals else "err\n")


def test_a_second_terminal_gets_its_output_and_is_not_handed_over(screen, new_screen):
    second = new_screen()
    assert screen.finish(run(screen, "echo out; [ -t 2 ] || echo err >&2", stderr=second.slave)) == 0
    assert screen.shown == "out\r\n"
    second.expect("^err\r\n")


def test_a_terminal_that_controls_nothing_is_relayed_too(alice, screen):
    process = alice.spawn("-c", "read line; echo got $line", stdin=screen.slave, stdout=screen.slave)
    screen.type("this\r")
    assert screen.finish(process) == 0
    assert screen.shown == "this\r\ngot this\r\n"


def test_all_output_arrives_before_the_exit(screen):
    assert screen.finish(run(screen, "seq 30000")) == 0
    assert screen.shown.split() == [str(number) for number in range(1, 30001)]


def test_every_byte_passes_both_ways_and_the_settings_come_back(screen):
    process = run(screen, "stty raw -echo; printf ready; head -c 256")
    screen.expect("ready")
    screen.type(bytes(range(256)))
    assert screen.finish(process) == 0
    assert screen.shown == "ready" + bytes(range(256)).decode("latin-1")
    assert screen.modes() == screen.first_modes


def test_lines_and_an_end_of_file_typed_ahead_arrive_and_are_echoed_once(screen):
    screen.type("one\rtwo\r" + CTRL_D)
    assert screen.finish(run(screen, "wc -c")) == 0
    assert screen.shown == "one\r\ntwo\r\n8\r\n"


def test_a_line_begun_during_a_command_is_left_for_the_shell(screen):
    process = run(screen, "true")
    screen.type("ahead")
    assert screen.finish(process) == 0
    screen.type("\r")
    assert os.read(screen.slave, 100) == b"ahead\n"


def test_a_program_that_polls_gets_its_input(screen):
    code = "import select; select.select([0], [], []); print('got', input())"
    process = screen.start(SBXCTL, "run", "/usr/bin/python3", "-ISc", code)
    screen.type("this\r")
    assert screen.finish(process) == 0
    assert screen.shown == "this\r\ngot this\r\n"


def test_a_password_is_read_from_the_terminal_while_stdin_is_a_pipe(screen):
    script = "stty -echo </dev/tty; echo Password:; read word </dev/tty; read line; echo ${#word} $line"
    process = run(screen, script, stdin=subprocess.PIPE)
    process.send("piped\n")
    screen.expect("Password:")
    screen.type("sesame\r")
    assert screen.finish(process) == 0
    assert screen.shown == "Password:\r\n6 piped\r\n"


def test_a_resize_reaches_the_command(screen):
    run(screen, "trap 'stty size; exit' WINCH; sleep 600 & echo ready; wait")
    screen.expect("ready")
    screen.resize(50, 132)
    screen.expect("50 132")


@pytest.mark.parametrize("command", ["sleep 600", "cat"])
def test_ctrl_c_reaches_the_whole_foreground_job(screen, command):
    process = run(screen, f"trap 'echo trapped' INT; sh -c 'echo ready; exec {command}'; exit $?")
    screen.expect("ready")
    if command == "cat":
        screen.await_raw()
    screen.type(CTRL_C)
    assert screen.finish(process) == 130
    assert "trapped" in screen.shown
    assert screen.modes() == screen.first_modes


@pytest.mark.parametrize("command", ["sleep 600", "cat"])
def test_ctrl_c_ends_the_script_that_runs_the_command(screen, command):
    process = screen.start("bash", "-c", f"sbxctl run -c 'echo ready; exec {command}'; echo went on")
    screen.expect("ready")
    if command == "cat":
        screen.await_raw()
    screen.type(CTRL_C)
    assert screen.finish(process) == -signal.SIGINT
    assert "went on" not in screen.shown


def test_a_command_that_interrupts_itself_does_not_end_the_script(screen):
    assert screen.finish(screen.start("bash", "-c", "sbxctl run -c 'kill -INT $$'; echo went on $?")) == 0
    assert "went on 130" in screen.shown


def test_ctrl_z_bg_and_fg_work_in_the_callers_shell(alice, screen):
    screen.shell().enter("sbxctl run -c 'echo ready; cat | cat -n; stty size; exit 3'")
    screen.expect("ready")
    screen.await_raw()
    screen.type(CTRL_Z)
    assert screen.status() == 128 + signal.SIGTSTP
    assert command_state(alice) == "T"

    screen.enter("bg")
    screen.expect(PROMPT)
    wait_until(lambda: command_state(alice) != "T", "the command to go on")
    screen.resize(40, 100)
    screen.enter("fg")
    screen.await_raw()
    screen.type("again\r" + CTRL_D)
    screen.expect("1\tagain\r\n40 100")
    assert screen.status() == 3


def test_ctrl_z_stops_a_command_that_never_reads(alice, screen):
    screen.shell().enter("sbxctl run -c 'echo ready; exec sleep 600'")
    screen.expect("ready")
    screen.type(CTRL_Z)
    assert screen.status() == 128 + signal.SIGTSTP
    assert command_state(alice) == "T"
    screen.enter("kill %1")
    screen.expect("Exit 143")


def test_job_control_outlasts_a_restart_of_the_daemon(alice, daemons):
    user = alice.on(daemons())
    with screens(user) as make:
        screen = make().shell()
        screen.enter("sbxctl run -c 'echo ready; read line; exit $line'")
        screen.expect("ready")
        user.daemon.stop(signal.SIGKILL)
        screen.type(CTRL_Z)
        user.daemon.start()
        assert screen.status() == 128 + signal.SIGTSTP
        screen.enter("fg")
        screen.await_raw()
        screen.type("4\r")
        assert screen.status() == 4


def test_ctrl_z_with_no_shell_above_does_not_hang(screen):
    script = "trap 'echo continued' CONT; echo ready; until read line; do :; done; echo got $line"
    process = run(screen, script)
    screen.expect("ready")
    screen.await_raw()
    screen.type(CTRL_Z)
    screen.expect("continued")
    screen.type("this\r")
    assert screen.finish(process) == 0
    assert "got this" in screen.shown


def test_a_shell_inside_has_job_control_of_its_own(screen):
    process = screen.start(SBXCTL, "run", "bash", "--norc", "-i", env={"PS1": PROMPT, "TERM": "dumb"})
    screen.expect(PROMPT)
    screen.enter("sh -c 'echo ready; exec cat -n'")
    screen.expect("ready")
    screen.type(CTRL_Z)
    assert screen.status() == 128 + signal.SIGTSTP
    screen.enter("fg")
    screen.expect("cat -n'\r\n")
    screen.type("again\r")
    screen.expect("1\tagain")
    screen.type(CTRL_C)
    assert screen.status() == 130
    screen.enter("exit 5")
    assert screen.finish(process) == 5


def test_a_background_job_leaves_the_keyboard_to_the_shell(screen):
    screen.shell().enter("sbxctl run -c 'echo ready; read line; echo got $line' &")
    screen.expect("ready")
    screen.type("echo $((6 * 7))\r")
    screen.expect(f"42\r\n{PROMPT}")
    screen.enter("fg")
    screen.await_raw()
    screen.type("this\r")
    screen.expect("this\r\ngot this")
    assert screen.status() == 0


def test_a_pager_in_the_pipeline_gets_its_keys(screen):
    pager = "read a; stty -icanon </dev/tty; echo $a; echo key=$(head -c 1 </dev/tty); stty icanon </dev/tty"
    screen.start("sh", "-c", f"sbxctl run -c 'echo ready; exec sleep 600' | {{ {pager}; }}")
    screen.expect("ready")
    assert not screen.is_raw()
    screen.type("q")
    screen.expect("key=q")


def test_a_filter_reads_the_keyboard_and_its_pipeline_still_prints_lines(screen):
    process = screen.start("sh", "-c", "sbxctl run cat | cat -n")
    screen.await_raw()
    screen.type("one\r")
    screen.expect("1\tone\r\n")
    screen.type(CTRL_D)
    assert screen.finish(process) == 0
    assert screen.modes() == screen.first_modes


def test_a_hang_up_reaches_the_command(alice, screen):
    process = run(screen, "trap 'echo hung up >said; exit 9' HUP; echo ready; while :; do read line; done",
                  env=TO_BE_HUNG_UP)
    screen.expect("ready")
    screen.hang_up()
    assert process.finish().status == 9
    assert alice.path("said").read_text() == "hung up\n"


def test_a_stop_sent_to_the_client_stops_the_command_until_it_is_continued(alice):
    running = alice.spawn("-c", "echo ready; read line; echo $line", start_new_session=False, process_group=0)
    assert running.readline() == "ready"
    running.send_signal(signal.SIGTSTP)
    wait_until(lambda: os.waitid(os.P_PID, running.pid, os.WSTOPPED | os.WNOHANG), "the client to stop")
    assert command_state(alice) == "T" and is_alive(running.pid)
    running.send_signal(signal.SIGCONT)
    assert running.finish("on\n").ok().out == "on\n"
