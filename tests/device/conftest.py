import os

import pytest
from boards import Board, plug_in, sshd
from harness import image


def on_path(board, monkeypatch):
    board.runs(image("mul_mat"))
    monkeypatch.setenv("PATH", f"{board.tools}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)
    return board


@pytest.fixture
def board(tmp_path, monkeypatch):
    """With Linux, behind ssh."""
    board = Board(tmp_path, is_android=False)
    with sshd(board):
        yield on_path(board, monkeypatch)


@pytest.fixture
def phone(tmp_path, monkeypatch):
    phone = Board(tmp_path, is_android=True)
    plug_in(phone)
    return on_path(phone, monkeypatch)
