"""A mypy plugin that checks `model.but(field=value)` against the model's fields, as mypy does `dataclasses.replace`.

Without it, a misspelt keyword would pass, and pydantic would keep the old value without a word.
"""

from collections.abc import Callable
from functools import partial

from mypy.nodes import ARG_NAMED_OPT, TypeInfo, Var
from mypy.plugin import FunctionSigContext, MethodSigContext, Plugin
from mypy.types import CallableType, FunctionLike, Instance, get_proper_type

_BASE = "workers.config.model.Model"
# Other functions whose `**` parameter holds changes, and the model that they change.
_CHANGERS = {
    "bot.cli.question.RunOptions.request": "bot.record.request.Request",
    "workers.host.slot.Slot.update": "workers.host.slot.SlotStatus",
}
Context = FunctionSigContext | MethodSigContext


def _with_fields(signature: CallableType, model: TypeInfo) -> CallableType:
    """The signature, with a keyword for each of the model's fields in place of its `**` parameter."""
    owners = (info for info in reversed(model.mro) if info.has_base(_BASE))
    nodes = {name: symbol.node for owner in owners for name, symbol in owner.names.items()}
    fields = {name: node.type for name, node in nodes.items() if isinstance(node, Var) and node.type}
    fields = {name: kind for name, kind in fields.items() if name not in signature.arg_names and name != "model_config"}
    return signature.copy_modified(
        arg_names=[*signature.arg_names[:-1], *fields],
        arg_types=[*signature.arg_types[:-1], *fields.values()],
        arg_kinds=[*signature.arg_kinds[:-1], *[ARG_NAMED_OPT] * len(fields)],
    )


def _check_but(context: MethodSigContext) -> FunctionLike:
    model, signature = get_proper_type(context.type), context.default_signature
    return _with_fields(signature, model.type) if isinstance(model, Instance) else signature


def _refuse_update(context: MethodSigContext) -> FunctionLike:
    context.api.fail("mypy cannot check the keys of model_copy(update=...); use .but(field=value)", context.context)
    return context.default_signature


class TypedChanges(Plugin):
    def get_method_signature_hook(self, fullname: str) -> Callable[[MethodSigContext], FunctionLike] | None:
        by_name = {"but": _check_but, "model_copy": _refuse_update}
        return by_name.get(fullname.rpartition(".")[2]) or self.get_function_signature_hook(fullname)

    def get_function_signature_hook(self, fullname: str) -> Callable[[Context], FunctionLike] | None:
        return partial(self._check_changer, _CHANGERS[fullname]) if fullname in _CHANGERS else None

    def _check_changer(self, model: str, context: Context) -> FunctionLike:
        symbol = self.lookup_fully_qualified(model)
        assert symbol and isinstance(symbol.node, TypeInfo), model
        return _with_fields(context.default_signature, symbol.node)


def plugin(version: str) -> type[Plugin]:
    return TypedChanges
