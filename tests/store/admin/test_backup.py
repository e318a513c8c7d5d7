import gzip
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fleet.contents import contents
from tests.fleet.desk import Desk
from tests.fleet.servers import until
from tests.store.tasks.test_state_machine import History
from tickover_store.admin import backup
from tickover_store.admin.backup.snapshot import LiveCopy
from tickover_store.admin.verify import verify
from tickover_store.agents import signals
from tickover_store.log import events
from tickover_store.model.attachments import Attachment
from tickover_store.model.entries import Note
from tickover_store.model.errors import Invalid, Refused, StoreLost
from tickover_store.model.outcomes import Failed
from tickover_store.model.task import new_id
from tickover_store.redis.store import Store
from tickover_store.tasks import journal, lifecycle, records


@pytest.fixture
def desk(store, tmp_path):
    return Desk(store, tmp_path / "archive")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.gz"


@pytest.fixture
def elsewhere(store):
    """Makes empty namespaces."""
    return lambda: Store(store.url, f"copy-{new_id()}")


def trim_everything(desk):
    desk.work(3)
    desk.keep("50ms")
    until(lambda: desk.tidy() or not desk.store.redis.xlen(desk.store.keys.log))


def same_but_for_where(store):
    found = contents(store)
    found.pop("archive", None)
    return found | {
        "meta": {k: v for k, v in found["meta"].items() if k not in ("archive", "home", "restored")}
    }


def test_a_restored_namespace_holds_the_same_and_needs_nothing_of_the_old(
    desk, store, file, elsewhere, tmp_path
):
    trim_everything(desk)
    desk.keep("1h")
    desk.work(3)
    desk.claim(desk.submit("Running"))
    lifecycle.submit(store, "ops", "x" * 1_000_000, priority=-1_000_000_000)
    lifecycle.submit(store, "ops", "Read it", attachments=[Attachment.of(b"%PDF-" + bytes(5_000_000))] * 2)
    signals.send(store, "ops", "Something happened", key="once")
    log = list(events.scan(store))

    header = backup.save(store, file)
    shutil.rmtree(desk.archive)
    backup.restore(copy := elsewhere(), file, tmp_path / "new")

    assert (header.tasks, header.events) == (6, len(log))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert same_but_for_where(copy) == same_but_for_where(store)
    assert list(events.scan(copy)) == log
    assert verify(copy).problems == []
    expiries = {each.redis.pexpiretime(each.keys.signal_key("ops", "once")) for each in (store, copy)}
    assert len(expiries) == 1
    assert expiries != {-1}


def test_a_log_that_is_wholly_in_the_archive_goes_on_after_a_restore(desk, store, file, elsewhere):
    trim_everything(desk)
    backup.save(store, file)
    backup.restore(copy := elsewhere(), file)
    trim_everything(Desk(copy, desk.archive))
    assert verify(copy).problems == []


def before_the_instant(monkeypatch, change):
    catch_up = LiveCopy._catch_up

    def then_change(*arguments):
        catch_up(*arguments)
        monkeypatch.setattr(LiveCopy, "_catch_up", catch_up)
        change()

    monkeypatch.setattr(LiveCopy, "_catch_up", then_change)


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_between_its_steps_a_backup_holds_the_instant(
    store, file, elsewhere, monkeypatch, seed
):
    history, run, seen = History(store, seed), Store.run, {}
    for _ in range(150):
        history.step()

    def run_amid_changes(self, name, /, **arguments):
        if name.startswith("admin/backup/") and not seen:
            for _ in range(history.random.choice([0, 0, 5, 40])):
                history.step()
        result = run(self, name, **arguments)
        if name == "admin/backup/copy_instant" and result:
            seen.update(lasting(store))
            for _ in range(30):
                history.step()
        return result

    monkeypatch.setattr(Store, "run", run_amid_changes)
    backup.save(store, file)
    backup.restore(copy := elsewhere(), file)
    assert lasting(copy) == seen
    assert verify(copy).problems == []


def lasting(store):
    """Without what changes silently: slots' keys, and when a task joined its lane or may expire."""
    found = {key: held for key, held in same_but_for_where(store).items() if not key.startswith("slot:")}
    for key in filter(lambda key: key.startswith("task:"), found):
        found[key].pop("queued", None)
    return found | {"finished": {task for task, _ in found.get("finished", ())}}


def test_long_journals_and_many_signals_are_copied_whole(desk, store, file, elsewhere, monkeypatch):
    lease = desk.claim(desk.submit())
    journal.append(store, lease, 0, [Note(name=str(n), data={}) for n in range(450)])
    for n in range(250):
        signals.send(store, "ops", f"Signal {n}", key=str(n))

    def more():
        signals.send(store, "ops", "The last", key="last")
        store.redis.lpop(store.keys.signals("ops"), 7)

    before_the_instant(monkeypatch, more)
    backup.save(store, file)
    backup.restore(copy := elsewhere(), file)
    assert same_but_for_where(copy) == same_but_for_where(store)


def test_a_restore_that_is_killed_half_way_shows_nothing_and_can_be_run_again(desk, store, file, elsewhere):
    desk.work(3)
    backup.save(store, file)
    copy = elsewhere()
    copy.redis.zadd(copy.keys.staged("old", "tasks"), {"stray": 1})
    copy.run("admin/backup/restore", staging=copy.keys.staged("old", ""), names=["tasks"], expiries={})
    with pytest.raises(StoreLost):
        lifecycle.submit(copy, "ops", "Too soon")
    with pytest.raises(Refused, match="restore into this namespace"):
        Desk(copy, desk.archive)
    backup.restore(copy, file)
    assert same_but_for_where(copy) == same_but_for_where(store)


@pytest.mark.parametrize("trimmed", [False, True])
def test_a_task_that_changes_after_it_was_copied_is_copied_again(
    desk, store, file, elsewhere, monkeypatch, trimmed
):
    desk.work(2)
    failed = desk.finish(desk.submit(), Failed(code="x", message="x"))

    def requeue():
        lifecycle.requeue(store, failed, fresh=True)
        if trimmed:
            trim_everything(desk)

    before_the_instant(monkeypatch, requeue)
    backup.save(store, file)
    backup.restore(copy := elsewhere(), file)
    assert records.get(copy, failed).state == "queued"
    assert same_but_for_where(copy) == same_but_for_where(store)


def test_backups_are_consistent_while_tasks_run_expire_and_are_trimmed(desk, store, tmp_path, elsewhere):
    desk.keep("100ms")
    stop = threading.Event()

    def churn():
        for _ in range(300):
            desk.work(3)
            desk.tidy()
            if stop.is_set():
                return

    files = [tmp_path / f"{number}.gz" for number in range(8)]
    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn)
        until(lambda: store.redis.hexists(store.keys.meta, "trimmed"))
        headers = [backup.save(store, file) for file in files]
        stop.set()
        churning.result()
    for file, header in zip(files, headers, strict=True):
        backup.restore(copy := elsewhere(), file)
        report = verify(copy)
        assert (report.problems, report.tasks, report.events) == ([], header.tasks, header.events)


def test_a_consumer_group_resumes_at_what_it_had_not_acknowledged(desk, store, file, elsewhere):
    desk.work(2)
    store.redis.xgroup_create(store.keys.log, "billing", "0")
    [[_, entries]] = store.redis.xreadgroup("billing", "one", {store.keys.log: ">"})
    store.redis.xack(store.keys.log, "billing", *(entry_id for entry_id, _ in entries[:2]))
    backup.save(store, file)
    backup.restore(copy := elsewhere(), file)
    [[_, again]] = copy.redis.xreadgroup("billing", "one", {copy.keys.log: ">"})
    assert [entry_id for entry_id, _ in again] == [entry_id for entry_id, _ in entries[2:]]


def test_a_namespace_that_holds_anything_is_left_alone(desk, store, file):
    backup.save(store, file)
    desk.work()
    before = contents(store)
    with pytest.raises(Refused, match="not empty"):
        backup.restore(store, file)
    assert contents(store) == before


def rewritten(change):
    return lambda packed: gzip.compress(change(gzip.decompress(packed)))


@pytest.mark.parametrize(
    ("spoil", "error", "words"),
    [
        (lambda packed: packed[:-20], Invalid, "cut short"),
        (lambda packed: packed[:30], Invalid, "cut short"),
        (lambda packed: packed[:-8] + bytes(8), Invalid, "damaged"),
        (lambda packed: b"", Invalid, "not a backup"),
        (gzip.decompress, Invalid, "still compressed"),
        (rewritten(lambda text: b"".join(text.splitlines(True)[:-1])), Invalid, "cut short"),
        (rewritten(lambda text: text.replace(b'"type":"string"', b'"type":"hash"')), Invalid, "damaged"),
        (rewritten(lambda text: b'{"record":"tickover-backup","format":2}'), Refused, "format 2.*format 1"),
    ],
)
def test_a_bad_file_restores_nothing(desk, store, file, elsewhere, spoil, error, words):
    desk.work(2)
    backup.save(store, file)
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(error, match=words):
        backup.restore(copy := elsewhere(), file)
    assert contents(copy) == {}


def test_a_damaged_backup_does_not_replace_a_good_file_of_the_archive(desk, store, file):
    trim_everything(desk)
    backup.save(store, file)
    good = file.read_bytes()
    file.write_bytes(rewritten(lambda text: text.replace(b'"content":"H4sI', b'"content":"H4sJ'))(good))
    before = {path: path.read_bytes() for path in desk.archive.glob("*/*")}
    store.redis.delete(*store.redis.keys(store.keys.prefix + "*"))
    store.redis.xgroup_create(store.keys.log, "eager", mkstream=True)
    with pytest.raises(Invalid, match="damaged"):
        backup.restore(store, file)
    assert {path: path.read_bytes() for path in desk.archive.glob("*/*")} == before
    file.write_bytes(good)
    backup.restore(store, file)
    assert verify(store).problems == []


def test_a_backup_that_fails_leaves_the_last_one(desk, store, file, elsewhere):
    trim_everything(desk)
    backup.save(store, file)
    good = file.read_bytes()
    with pytest.raises(StoreLost):
        backup.save(elsewhere(), file)
    shutil.rmtree(desk.archive)
    with pytest.raises(Refused, match="--no-archive"):
        backup.save(store, file)
    assert file.read_bytes() == good
    assert backup.save(store, file, with_archive=False).events


def test_a_store_in_a_newer_format_is_refused_by_name(desk, store, file):
    store.redis.hset(store.keys.meta, "format", 2)
    with pytest.raises(Refused, match="format 2"):
        backup.save(store, file)
