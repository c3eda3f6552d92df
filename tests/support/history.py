from demo.history import EPOCH, History, git

__all__ = ["EPOCH", "History", "git"]
