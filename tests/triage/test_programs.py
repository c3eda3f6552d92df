"""Reading and cutting StableHLO, which needs no jax."""

from workers.presets.replay.program import as_main, last_steps, parse, size, written

TEXT = """\
"builtin.module"() <{sym_name = "jit_secret_model"}> ({
  "func.func"() <{function_type = (tensor<4xf32>) -> tensor<4xf32>, sym_name = "main"}> ({
  ^bb0(%arg0: tensor<4xf32>):
    %0 = "stablehlo.tanh"(%arg0) : (tensor<4xf32>) -> tensor<4xf32>
    %1 = "func.call"(%0) <{callee = @secret_layer}> : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "stablehlo.negate"(%1) : (tensor<4xf32>) -> tensor<4xf32>
    "func.return"(%2) : (tensor<4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4xf32>) -> tensor<4xf32>, sym_name = "secret_layer"}> ({
  ^bb0(%arg0: tensor<4xf32>):
    %0 = "stablehlo.add"(%arg0, %arg0) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    "func.return"(%0) : (tensor<4xf32>) -> ()
  }) : () -> ()
}) : () -> ()
"""


def test_calls_are_inlined_and_no_name_of_the_users_is_left():
    main = parse(TEXT)
    assert [each.name for each in main.operations] == ["stablehlo.tanh", "stablehlo.add", "stablehlo.negate"]
    assert main.operations[1].operands == main.operations[0].results * 2
    assert "secret" not in written(main)


def test_a_cut_takes_as_parameters_what_it_no_longer_computes():
    tanh, add, negate = parse(TEXT).operations
    cut = as_main((add, negate), add.results)
    assert (cut.arguments, cut.operations, size(cut)) == (tanh.results, (add,), 2)


def test_the_last_steps_start_from_what_came_before_them():
    main = parse(TEXT)
    tanh, add, negate = main.operations
    cut = last_steps(main, 2)
    assert (cut.arguments, cut.operations, cut.returned) == (tanh.results, (add, negate), main.returned)
