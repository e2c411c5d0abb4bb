"""Calls into the component through wasmtime's C API, for what runs on every request.

Calling a `wasmtime.component.Func` reflects on the function's type each time, which costs
more than all the rest of a request's overhead. Its conversion of options and variants
also goes through a global, and is not safe across threads.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from wasmtime import Store, WasmtimeError
from wasmtime import _bindings as c
from wasmtime import _ffi as ffi
from wasmtime import component as wit

_Value = c.wasmtime_component_val_t
_Word = ctypes.c_uint64
_Pointer = ctypes.c_void_p

# These keep the GIL: handing it to another thread would take longer than the call.
_call = ctypes.PYFUNCTYPE(
    _Pointer, _Pointer, _Pointer, _Pointer, ctypes.c_size_t, _Pointer, ctypes.c_size_t
)(("wasmtime_component_func_call", ffi.dll))
_delete = ctypes.PYFUNCTYPE(None, _Pointer)(("wasmtime_component_val_delete", ffi.dll))

# A value is four words: its kind, then a number, or else a length and an address.
_PARAMETERS: dict[type, tuple[int, Any, Any]] = {
    wit.Bool: (ffi.WASMTIME_COMPONENT_BOOL.value, _Word, _Word),
    wit.U16: (ffi.WASMTIME_COMPONENT_U16.value, _Word, _Word),
    wit.U32: (ffi.WASMTIME_COMPONENT_U32.value, _Word, _Word),
    wit.F64: (ffi.WASMTIME_COMPONENT_F64.value, ctypes.c_double, _Word),
    wit.String: (ffi.WASMTIME_COMPONENT_STRING.value, _Word, ctypes.c_char_p),
    wit.EnumType: (ffi.WASMTIME_COMPONENT_ENUM.value, _Word, ctypes.c_char_p),
}


def bind(function: wit.Func, store: Store) -> Callable[..., Any]:
    """Wraps a function whose parameters are all numbers, strings or enums.

    In its result a record is a tuple of its fields, and a variant is `(case, payload)`.
    The caller keeps `store` alive, and keeps integers in range.
    """
    signature = function.type(store)
    parameters = tuple(_PARAMETERS[type(kind)] for _, kind in signature.params)
    layout, kinds = _layout(parameters), [kind for kind, _, _ in parameters]
    target, context = ctypes.pointer(function._func), store._context()
    result_count = int(signature.result is not None)

    def call(*arguments: str | float) -> Any:
        words: list[object] = []
        for kind, argument in zip(kinds, arguments, strict=True):
            if isinstance(argument, str):
                text = argument.encode("utf-8", "replace")
                words += (kind, len(text), text, 0)
            else:
                words += (kind, argument, 0, 0)
        result = _Value()
        into = ctypes.byref(result)
        error = _call(target, context, ctypes.byref(layout(*words)), len(kinds), into, result_count)
        if error:
            raise WasmtimeError._from_ptr(ctypes.cast(error, ctypes.POINTER(c.wasmtime_error_t)))
        try:
            return _LIFTS[result.kind](result.of) if result_count else None
        finally:
            _delete(into)

    return call


@cache
def _layout(parameters: tuple[tuple[int, Any, Any], ...]) -> type[ctypes.Structure]:
    words = [word for _, first, second in parameters for word in (_Word, first, second, _Word)]
    fields = [(f"word{index}", word) for index, word in enumerate(words)]
    return type("Arguments", (ctypes.Structure,), {"_fields_": fields})


def _lift(value: Any) -> Any:
    return _LIFTS[value.kind](value.of)


def _optional(pointer: Any) -> Any:
    return _lift(pointer[0]) if pointer else None


def _text(vector: Any) -> str:
    return ctypes.string_at(vector.data, vector.size).decode()


def _items(vector: Any) -> Any:
    return vector.data[:size] if (size := vector.size) else ()


_LIFTS: dict[int, Callable[[Any], Any]] = {
    ffi.WASMTIME_COMPONENT_BOOL.value: lambda of: of.boolean,
    ffi.WASMTIME_COMPONENT_U16.value: lambda of: of.u16,
    ffi.WASMTIME_COMPONENT_U32.value: lambda of: of.u32,
    ffi.WASMTIME_COMPONENT_F64.value: lambda of: of.f64,
    ffi.WASMTIME_COMPONENT_STRING.value: lambda of: _text(of.string),
    ffi.WASMTIME_COMPONENT_ENUM.value: lambda of: _text(of.enumeration),
    ffi.WASMTIME_COMPONENT_OPTION.value: lambda of: _optional(of.option),
    ffi.WASMTIME_COMPONENT_LIST.value: lambda of: [_lift(item) for item in _items(of.list)],
    ffi.WASMTIME_COMPONENT_TUPLE.value: lambda of: tuple(map(_lift, _items(of.tuple))),
    ffi.WASMTIME_COMPONENT_RECORD.value: lambda of: tuple(
        [_lift(field.val) for field in _items(of.record)]
    ),
    ffi.WASMTIME_COMPONENT_VARIANT.value: lambda of: (
        _text(of.variant.discriminant),
        _optional(of.variant.val),
    ),
}
