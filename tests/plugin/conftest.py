import gc
import logging
import os
import sys
import tempfile
from pathlib import Path

import pytest

# Before napari reads them, so that the tests leave the user's own settings alone.
_settings = tempfile.TemporaryDirectory()
os.environ["NAPARI_CONFIG"] = str(Path(_settings.name, "settings.yaml"))


def _lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(f"Under CI no test may skip, but {reason}")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def screen():
    try:
        import qtpy.QtWidgets  # noqa: F401
    except ImportError:
        _lacking("there is no Qt binding: install the `pyqt` or `pyside` extra.")
    if os.environ.get("QT_QPA_PLATFORM") == "offscreen":
        _lacking("QT_QPA_PLATFORM is offscreen, where napari has no OpenGL.")
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        _lacking("there is no display for a real window: install Xvfb.")


@pytest.fixture(scope="session")
def window(screen):
    import napari

    viewer = napari.Viewer()
    viewer.window.resize(1200, 740)
    gc.freeze()  # napari collects garbage for each layer that it removes, and need not look at all that is loaded
    yield viewer
    gc.unfreeze()
    viewer.close()


@pytest.fixture
def viewer(window, caplog, recovery_folder):
    """A real window, empty. It is shared, since opening one takes longer than most tests."""
    from plugin.driving import pause

    from napari_stochastic_watershed.plugin.controls.window import poster
    from napari_stochastic_watershed.plugin.model.workspace import Workspace

    yield window
    for widget in list(window.window.dock_widgets.values()):
        window.window.remove_dock_widget(widget.native)
    window.dims.ndisplay, window.canvas.grid.enabled = 2, False
    window.layers.clear()
    pause(0.01)
    Workspace.of(window, poster()).recovery.finish()
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture(autouse=True)
def recovery_folder(tmp_path_factory, monkeypatch):
    """Each test has its own, and none touches the user's."""
    folder = tmp_path_factory.mktemp("recovery")
    monkeypatch.setattr("napari_stochastic_watershed.plugin.model.recovery.recovery_folder", lambda: folder)
    return folder


@pytest.fixture
def model():
    """A viewer without a window."""
    from napari.components import ViewerModel

    return ViewerModel()


@pytest.fixture
def answer_dialogs(monkeypatch):
    """Call it with the path that the next file dialogs return."""
    from napari_stochastic_watershed.plugin.controls import dialogs

    def answer(path):
        for name in "file_to_open", "file_to_save":
            monkeypatch.setattr(dialogs, name, lambda *_: path)
        return path

    return answer
