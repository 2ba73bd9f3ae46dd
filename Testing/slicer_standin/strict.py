"""PyQt5 made as strict as PythonQt, since code that suits PyQt often fails in Slicer.

Qt properties are attributes, wrapped objects take no new attributes, nothing takes keyword arguments, and
a signal is named by its C++ signature. What PythonQt would only print is collected in `problems`.
"""

import inspect
import traceback

from PyQt5 import QtCore, QtGui

problems = []
_PLAIN = (bool, int, float, str, list, QtGui.QColor)


def unwrap(value):
    return value._real if isinstance(value, Wrapped) else value


def wrap(value):
    return Wrapped(value) if isinstance(value, QtCore.QObject | QtGui.QColor) else value


def positional(function):
    def call(*arguments, **keywords):
        if keywords:
            raise TypeError(f"PythonQt takes no keyword arguments, but got {', '.join(keywords)}")
        return wrap(function(*map(unwrap, arguments)))

    return call


class Wrapped:
    def __init__(self, real):
        vars(self).update(_real=real, _connections={})

    def __getattr__(self, name):
        real = self._real
        if (found := self._property(name)) is not None:
            return wrap(found.read(real))
        # An imitation offers its Qt base's methods, and of its own only those that the real header exposes.
        qt_base = next(kind for kind in type(real).__mro__ if kind.__module__.startswith("PyQt5"))
        if name.startswith("_") or not (hasattr(qt_base, name) or name in getattr(real, "INVOKABLE", ())):
            raise AttributeError(f"{type(real).__name__} has no attribute named {name!r}")
        return positional(getattr(real, name))

    def __setattr__(self, name, value):
        if (found := self._property(name)) is None:
            raise AttributeError(f"{name!r} does not exist on {type(self._real).__name__}, and cannot be added")
        value = int(value) if found.isEnumType() else unwrap(value)
        if not isinstance(value, _PLAIN) or not found.write(self._real, value):
            raise AttributeError(f"Property {name!r} of {type(self._real).__name__} does not accept {value!r}")

    def connect(self, signature, slot):
        signal, count = self._signal(signature)
        if signal is None:
            problems.append(f"{type(self._real).__name__} has no signal {signature}")
            return False
        parameters = inspect.signature(slot).parameters.values()
        if inspect.isroutine(slot) and not any(each.kind == each.VAR_POSITIONAL for each in parameters):
            count = min(count, len(parameters))

        def call(*arguments):
            try:
                slot(*map(wrap, arguments[:count]))
            except Exception:
                problems.append(traceback.format_exc())

        self._connections[signature, slot] = call
        signal.connect(call)
        return True

    def disconnect(self, signature, slot):
        self._signal(signature)[0].disconnect(self._connections.pop((signature, slot)))
        return True

    def _property(self, name):
        if not isinstance(self._real, QtCore.QObject):
            return None
        meta = self._real.metaObject()
        return meta.property(index) if (index := meta.indexOfProperty(name)) >= 0 else None

    def _signal(self, signature):
        signature = bytes(QtCore.QMetaObject.normalizedSignature(signature)).decode()
        name, _, rest = signature.partition("(")
        if (
            signature not in getattr(self._real, "VTK_SIGNALS", ())
            and self._real.metaObject().indexOfSignal(signature) < 0
        ):
            return None, 0
        return getattr(self._real, name), 0 if rest == ")" else rest.count(",") + 1


def wrapped_class(kind):
    """A constructor that also carries the class's static methods."""

    class Constructor:
        __call__ = staticmethod(positional(kind))

        def __getattr__(self, name):
            member = getattr(kind, name)
            return positional(member) if inspect.isroutine(member) else member

    return Constructor()
