"""Asking for files and folders, starting where napari last was."""

import re
from pathlib import Path

from napari.utils.history import get_open_history, update_open_history
from qtpy.QtWidgets import QFileDialog, QWidget


def file_to_open(parent: QWidget, title: str, suffix: str) -> Path | None:
    return _remembered(QFileDialog.getOpenFileName(parent, title, get_open_history()[0], f"*{suffix}")[0])


def file_to_save(parent: QWidget, title: str, name: str, suffix: str) -> Path | None:
    dialog = QFileDialog(
        parent, title, str(Path(get_open_history()[0], re.sub(r'[<>:"/\\|?*]', "_", name) + suffix)), f"*{suffix}"
    )
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)  # so that the question about replacing a file is about the right one
    return _remembered(dialog.selectedFiles()[0] if dialog.exec() else "")


def _remembered(path: str) -> Path | None:
    if not path:
        return None
    update_open_history(path)
    return Path(path)
