import pytest

from kubewright.steps import boot

PANIC = "[    2.1] ---[ end Kernel panic - not syncing: VFS: Unable to mount root fs on unknown-block(0,0) ]---\r\n"
INITRAMFS = "No init found. Try passing init= bootarg.\r\n(initramfs) \x1b[6n"
DRACUT = "Entering emergency mode. Exit the shell to continue.\nType journalctl to view system logs.\n\n:/# "
SYSTEMD = "You are in emergency mode. After logging in, type journalctl -xb\nPress Enter to continue.\n"
BOOTING = "[  OK  ] Started systemd-udevd.service.\n"


def looks(monkeypatch, *consoles):
    monkeypatch.setattr(boot, "CONSOLE_SECONDS", 0)
    watch = boot.StoppedBoot(iter(consoles).__next__)
    return [watch.look() for _ in consoles]


@pytest.mark.parametrize("ending", [PANIC, INITRAMFS, DRACUT, SYSTEMD])
def test_a_boot_has_stopped_once_the_console_stays_at_such_words(monkeypatch, ending):
    assert looks(monkeypatch, BOOTING, BOOTING + ending, BOOTING + ending) == [False, False, True]


@pytest.mark.parametrize(
    "consoles",
    [(BOOTING, BOOTING), (None, None), (PANIC, PANIC + BOOTING), (PANIC + BOOTING * 20,) * 2, (PANIC, None, PANIC)],
    ids=["silent", "no console", "rebooted", "rebooted and silent", "unreadable for a moment"],
)
def test_any_other_boot_keeps_its_time(monkeypatch, consoles):
    assert not any(looks(monkeypatch, *consoles))


def test_a_machine_that_boots_in_good_time_costs_no_request():
    assert not boot.StoppedBoot(pytest.fail).look()
