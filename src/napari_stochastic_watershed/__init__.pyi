from .core.feedback import InputError as InputError
from .core.feedback import Notice as Notice
