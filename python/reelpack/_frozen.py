"""A list that many callers can share."""

from typing import Any, NoReturn


class FrozenList(list[str]):
    """It equals a list and reads as one, but cannot be changed. Its slices and copies are plain lists."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a dataset's ids cannot be changed; change a copy, list(dataset.ids)")

    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
