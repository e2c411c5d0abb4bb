"""Calls into the component through wasmtime's C API.

Calling a `wasmtime.component.Func` reflects on the function's type each time, which costs
more than all the rest of a request's overhead. Its conversion of options and variants
also goes through a global, and is not safe across threads.

On this side a record is a tuple of its fields, an enum is its name, an option is its payload
or None, and a variant or a result is `(case, payload)`.
"""

import ctypes
from collections.abc import Callable
from struct import Struct
from typing import Any, TypeAlias

from wasmtime import Store, WasmtimeError
from wasmtime import _bindings as c
from wasmtime import _ffi as ffi
from wasmtime import component as wit

_Pointer = ctypes.c_void_p
_argument = _Pointer.from_param
# Where CPython keeps the content of a bytes object. Asking ctypes each time is far slower.
_CONTENT_OFFSET = (ctypes.cast(ctypes.c_char_p(_SAMPLE := b"sample"), _Pointer).value or 0) - id(
    _SAMPLE
)

# These keep the GIL: handing it to another thread would take longer than the call. The first
# declares no parameters, so that those which never change are converted only once.
_call = ctypes.PYFUNCTYPE(_Pointer)(("wasmtime_component_func_call", ffi.dll))
_call.argtypes = None  # type: ignore[assignment]
_delete = ctypes.PYFUNCTYPE(None, _Pointer)(("wasmtime_component_val_delete", ffi.dll))
_copy = ctypes.PYFUNCTYPE(ctypes.py_object, _Pointer, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)

# A value is its kind and three words. A record's field is its name and then a value.
_Value = ctypes.c_char * 32
_VALUE, _REAL, _FIELD = Struct("<B7xQQQ"), Struct("<B7xd16x"), Struct("<16xB7xQQQ")
_NAME, _BITS, _DOUBLE = Struct("<QQ"), Struct("<Q"), Struct("<d")

_BOOL, _U16, _S32, _U32, _U64, _F64, _STRING = (
    getattr(ffi, f"WASMTIME_COMPONENT_{name}").value
    for name in ("BOOL", "U16", "S32", "U32", "U64", "F64", "STRING")
)
_LIST, _RECORD, _TUPLE, _VARIANT, _ENUM, _OPTION, _RESULT = (
    getattr(ffi, f"WASMTIME_COMPONENT_{name}").value
    for name in ("LIST", "RECORD", "TUPLE", "VARIANT", "ENUM", "OPTION", "RESULT")
)
_INTEGERS: dict[type, int] = {wit.Bool: _BOOL, wit.U16: _U16, wit.U32: _U32, wit.U64: _U64}
_TEXTS: dict[type, int] = {wit.String: _STRING, wit.EnumType: _ENUM}

#: Writes out one value. What it points to goes in the list, which must outlive the call.
_Lower: TypeAlias = Callable[[Any, list[bytes]], bytes]


class Signature:
    """How to call one export, in any instance. The caller keeps integers in range."""

    def __init__(self, function: wit.FuncType) -> None:
        types = [kind for _, kind in function.params]
        self._count, self._has_result = len(types), function.result is not None
        is_flat = all(type(kind) in (*_INTEGERS, *_TEXTS, wit.F64) for kind in types)
        self._lower = _flat_arguments(types) if is_flat else _nested_arguments(types)

    def bind(self, function: wit.Func, store: Store) -> Callable[..., Any]:
        """The export of one instance. The caller keeps `store` alive."""
        target, context = (
            ctypes.byref(function._func),
            _argument(ctypes.cast(store._context(), _Pointer).value),
        )
        count, results = _argument(self._count), _argument(int(self._has_result))
        lower, has_result = self._lower, self._has_result

        def call(*arguments: Any) -> Any:
            result = _Value()
            kept: list[bytes] = []
            if error := _call(target, context, lower(arguments, kept), count, result, results):
                pointer = ctypes.cast(error, ctypes.POINTER(c.wasmtime_error_t))
                raise WasmtimeError._from_ptr(pointer)
            if not has_result:
                return None
            kind, first, second, third = _VALUE.unpack(result)
            try:
                return _LIFTS[kind](first, second, third)
            finally:
                if kind >= _STRING:
                    _delete(result)

        return call


def _flat_arguments(types: list[Any]) -> _Lower:
    """Numbers and texts, which are all that a request's calls take, are packed in one go."""
    layout, blank = "<", list[Any]()
    numbers: list[tuple[int, int]] = []
    texts: list[tuple[int, int]] = []
    for index, kind in enumerate([type(one) for one in types]):
        (texts if kind in _TEXTS else numbers).append((index, len(blank) + 1))
        layout += "QdQ8x" if kind is wit.F64 else "QQQ8x"
        blank += ({**_INTEGERS, **_TEXTS, wit.F64: _F64}[kind], 0, 0)
    pack = Struct(layout).pack

    def lower(arguments: tuple[Any, ...], kept: list[bytes]) -> bytes:
        words = blank.copy()
        for index, at in numbers:
            words[at] = arguments[index]
        for index, at in texts:
            kept.append(text := arguments[index].encode("utf-8", "replace"))
            words[at], words[at + 1] = len(text), id(text) + _CONTENT_OFFSET
        return pack(*words)

    return lower


def _nested_arguments(types: list[Any]) -> _Lower:
    lowers = [_lower(kind) for kind in types]
    return lambda arguments, kept: b"".join(
        each(one, kept) for each, one in zip(lowers, arguments, strict=True)
    )


def _keep(data: bytes, kept: list[bytes]) -> int:
    kept.append(data)
    return id(data) + _CONTENT_OFFSET


def _name(text: str, kept: list[bytes]) -> tuple[int, int]:
    # A lone surrogate, which the environment can hold and a WIT string cannot, is replaced.
    data = text.encode("utf-8", "replace")
    return len(data), _keep(data, kept)


def _lower(kind: Any) -> _Lower:
    def aggregate(tag: int, items: list[bytes], kept: list[bytes]) -> bytes:
        return _VALUE.pack(tag, len(items), _keep(b"".join(items), kept), 0)

    match kind:
        case wit.F64():
            return lambda value, _: _REAL.pack(_F64, value)
        case wit.String() | wit.EnumType():
            tag = _TEXTS[type(kind)]
            return lambda value, kept: _VALUE.pack(tag, *_name(value, kept), 0)
        case wit.ListType():
            item = _lower(kind.element)
            return lambda value, kept: aggregate(_LIST, [item(one, kept) for one in value], kept)
        case wit.TupleType():
            items = [_lower(element) for element in kind.elements]
            return lambda value, kept: aggregate(
                _TUPLE, [each(one, kept) for each, one in zip(items, value, strict=True)], kept
            )
        case wit.RecordType():
            fields = [(name, _lower(field)) for name, field in kind.fields]
            return lambda value, kept: aggregate(
                _RECORD,
                [
                    _NAME.pack(*_name(name, kept)) + each(one, kept)
                    for (name, each), one in zip(fields, value, strict=True)
                ],
                kept,
            )
        case wit.OptionType():
            some = _lower(kind.payload)
            return lambda value, kept: _VALUE.pack(
                _OPTION, 0 if value is None else _keep(some(value, kept), kept), 0, 0
            )
        case wit.VariantType():
            cases = {name: _lower(case) for name, case in kind.cases if case is not None}
            return lambda value, kept: _VALUE.pack(
                _VARIANT,
                *_name(value[0], kept),
                _keep(cases[value[0]](value[1], kept), kept) if value[0] in cases else 0,
            )
        case _:
            tag = _INTEGERS[type(kind)]
            return lambda value, _: _VALUE.pack(tag, value, 0, 0)


def _text(size: int, address: int, _: int = 0) -> str:
    return _copy(address, size).decode() if size else ""


def _boxed(address: int, *_: int) -> Any:
    if not address:
        return None
    kind, first, second, third = _VALUE.unpack(_copy(address, _VALUE.size))
    return _LIFTS[kind](first, second, third)


def _items(layout: Struct, count: int, address: int) -> list[Any]:
    if not count:
        return []
    items = layout.iter_unpack(_copy(address, count * layout.size))
    return [_LIFTS[kind](first, second, third) for kind, first, second, third in items]


# Only as many bits of a word are set as the value has.
_LIFTS: dict[int, Callable[[int, int, int], Any]] = {
    _BOOL: lambda word, _, __: bool(word & 0xFF),
    _U16: lambda word, _, __: word & 0xFFFF,
    _U32: lambda word, _, __: word & 0xFFFF_FFFF,
    _S32: lambda word, _, __: (word & 0x7FFF_FFFF) - (word & 0x8000_0000),
    _F64: lambda word, _, __: _DOUBLE.unpack(_BITS.pack(word))[0],
    _STRING: _text,
    _ENUM: _text,
    _OPTION: _boxed,
    _LIST: lambda count, address, _: _items(_VALUE, count, address),
    _TUPLE: lambda count, address, _: tuple(_items(_VALUE, count, address)),
    _RECORD: lambda count, address, _: tuple(_items(_FIELD, count, address)),
    _VARIANT: lambda size, address, payload: (_text(size, address), _boxed(payload)),
    _RESULT: lambda is_ok, payload, _: ("ok" if is_ok & 0xFF else "err", _boxed(payload)),
}
