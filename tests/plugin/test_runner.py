"""Jobs, with a queue in place of the GUI thread's event loop."""

import threading
from queue import SimpleQueue

import pytest

from napari_stochastic_watershed.core.feedback import InputError, notify, report, stage
from napari_stochastic_watershed.plugin.model.runner import Runner, Status


@pytest.fixture
def desk():
    class Desk:
        inbox, status, results = SimpleQueue(), Status(), list[object]()
        runner = Runner(inbox.put)

        def submit(self, work, **options):
            return self.runner.submit(work, self.results.append, self.status, **options)

        def finish(self):
            while self.status.busy:
                self.inbox.get(timeout=20)()

    return Desk()


def endless(started):
    started.set()
    with stage("Looping"):
        while True:
            report(0.5)


def test_work_runs_elsewhere_and_its_notices_arrive(desk):
    desk.submit(lambda: notify("Mind this.") or threading.current_thread())
    desk.finish()
    assert desk.results[0] is not threading.current_thread()
    assert desk.status.notices == ["Mind this."]


def test_an_error_becomes_a_sentence(desk):
    def refuse():
        raise InputError("That will not do.")

    desk.submit(refuse)
    desk.finish()
    assert (desk.status.error, desk.results) == ("That will not do.", [])


def test_progress_arrives_and_cancel_stops_the_work(desk):
    desk.submit(lambda: endless(threading.Event()))
    desk.inbox.get(timeout=20)()
    assert (desk.status.stage, desk.status.fraction) == ("Looping", 0.5)
    desk.status.cancel()
    desk.submit(lambda: "next")
    desk.finish()
    assert desk.results == ["next"]


def test_a_finished_job_that_is_canceled_is_not_heard_of(desk):
    job = desk.submit(lambda: "stale")
    delivery = desk.inbox.get(timeout=20)
    job.cancel()
    delivery()
    assert desk.results == []


def test_background_work_gives_way_and_starts_over(desk):
    started = threading.Event()
    desk.submit(lambda: "background" if started.is_set() else endless(started), background=True)
    assert started.wait(20)
    desk.submit(lambda: "urgent")
    desk.finish()
    assert desk.results == ["urgent", "background"]
