"""Formulas mean what Python and NumPy make of the same text."""

import itertools
import math
import re
import urllib.parse

import numpy as np
import pytest

import arrayd
from as_formulas import as_formulas
from harness import ON_GPU, ROOT, names
from oracle import assert_close, assert_same, assert_same_bits, quietly
from random_programs import Program, Scale, seeds
from random_steps import ROWS
from samples import from_npy, pick, sample, to_npy

COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
ON_INTEGERS = ["+", "-", "*", "//", "%", "**", "&", "|", "^", "<<", ">>"]
ON_FLOATS = ["+", "-", "*", "/", "@"]


def evaluate(client, formula, **keys):
    return client.call("eval", formula=formula, **keys)


def in_python(formula, **arrays):
    with quietly():
        return eval(formula.replace("$", ""), {"NaN": math.nan, "Infinity": math.inf, **arrays})


def random_expression(rng, operators, signs, depth=2):
    """Few of its operators have brackets, so precedence decides what it means."""

    def operand():
        sign = pick(rng, signs) if rng.random() < 0.25 else ""
        if depth and rng.random() < 0.2:
            return f"{sign}({random_expression(rng, operators, signs, depth - 1)})"
        return sign + pick(rng, ["$a", "$b", "$c", "$a.T", "$b[::-1]", "2", "3"])

    text = operand()
    for _ in range(rng.integers(1, 5)):
        operator = pick(rng, operators)
        # A power of a power of numbers is too large, and Python would try.
        text += f" ** {pick(rng, ['$a', '$b'])}" if operator == "**" else f" {operator} {operand()}"
    return text


@pytest.mark.parametrize(
    ("dtype", "operators", "signs"),
    [("int64", [*ON_INTEGERS * 3, *COMPARISONS], "-+~"), ("float64", ON_FLOATS, "-+")],
    ids=["integers", "floats"],
)
def test_precedence_is_pythons(client, rng, dtype, operators, signs):
    arrays = {name: rng.integers(1, 6, (4, 4)).astype(dtype) for name in "abc"}
    if dtype == "float64":
        arrays = {name: x + rng.random(x.shape) for name, x in arrays.items()}
    wanted, checked = 10 if ON_GPU else 500, 0
    for _ in range(10 * wanted):
        formula = random_expression(rng, operators, signs)
        try:
            expected = np.asarray(in_python(formula, **arrays))
        except (TypeError, ValueError, ArithmeticError):  # such as 2 @ a, or a negative power
            continue
        if expected.dtype == object:
            continue
        assert_close(evaluate(client, formula, **arrays), expected, ulps=1e7, note=formula)
        if (checked := checked + 1) == wanted:
            break
    assert checked == wanted


NUMBERS = [
    *["False", "True", "0", "3", "-7", "64", str(2**53 + 1), str(-(2**63)), str(2**64 - 1)],
    *["-0.0", "0.1", "-2.5", "3.0", "2.0 ** 53", "1e300", "Infinity", "NaN"],
    *["2j", "1.5 - 0.5j"],
]


def folded(a, operator, b):
    """Python's value, or None where it has none or needs integers of over 127 bits."""
    x, y = in_python(a), in_python(b)
    if operator in ("**", "<<") and isinstance(x, int) and isinstance(y, int) and y > 127:
        if x == 0 or (x == 1 and operator == "**"):
            return int(x)
        return None
    try:
        value = in_python(f"({a}) {operator} ({b})")
    except (TypeError, ValueError, ArithmeticError):
        return None
    return None if isinstance(value, int) and abs(value) >> 127 else value


@pytest.mark.parametrize("operator", [*ON_INTEGERS, "/", "@", *COMPARISONS])
def test_numbers_fold_as_in_python(client, operator):
    for a, b in itertools.product(NUMBERS, repeat=2):
        formula, value = f"({a}) {operator} ({b})", folded(a, operator, b)
        if "j" in formula and re.search("Infinity|NaN|e300", formula):
            continue  # Python's own answers differ between its versions
        if value is None:
            with pytest.raises(arrayd.Error) as caught:
                evaluate(client, formula)
            assert caught.value.details["column"] == len(a) + 4, formula
        elif np.asarray(value).dtype == object:
            assert_same(evaluate(client, f"({formula}) == {value}"), True, formula)
        elif operator == "**":
            assert_close(evaluate(client, formula), value, ulps=2, note=formula)
        else:
            result = evaluate(client, formula)
            assert_same(result, value, formula)
            assert value != 0 or np.signbit(result.real) == np.signbit(value.real), formula


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "float32", "complex64"])
@pytest.mark.parametrize("number", ["True", "(1 + 2)", "(1 / 3)", "2j", "(0.1 - 0.3j)"])
def test_numbers_take_the_precision_of_arrays(client, rng, dtype, number):
    x = sample(rng, 5, dtype)
    assert_same(evaluate(client, f"$x + {number}", x=x), in_python(f"x + {number}", x=x))


def test_lists_may_be_complex(client):
    x = np.float32([1, 2])
    assert_same(evaluate(client, "[[1, 2j], [True, 0.5]]"), [[1, 2j], [1, 0.5]])
    assert_same(evaluate(client, "$x * [1j, 2]", x=x), np.complex64([1j, 4]))
    assert_same(evaluate(client, "full([2], 1j)"), np.full(2, 1j))


@pytest.mark.parametrize(
    "index",
    [
        *["1", "-1, 2", ":", "1:", ":-1, ::2", "::-1, 1:3:1,", "1 + 0:2 * 2", "()", "(1, 2)"],
        *["...", "..., 1", "0, ..., ::-2", "..., 1:, 0", "None", ":, None, 1", "..., None"],
        *["None, 1, ..., None, 2, None", "$i", "$i - 1, 1:", "..., $i"],
        *["$j, ..., $j[:, None]", "None, ..., -$j, None", ":, $j, $i"],
    ],
)
def test_subscripts(client, index):
    arrays = {"x": np.arange(24).reshape(2, 3, 4), "i": np.array(1), "j": np.array([1, 0, 1])}
    assert_same(evaluate(client, f"$x[{index}]", **arrays), in_python(f"x[{index}]", **arrays))


X = np.array([[4.0, 1], [1, -3]])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sum(x, 0, True)", X.sum(0, keepdims=True)),
        ("sum(axis=(0, 1), x=x,)", X.sum()),
        ("clip(x, None, 2)", X.clip(None, 2)),
        ("astype(x, int8) + astype(x, 'float32')", 2 * X.astype("float32")),
        ("fft(x, norm=ortho).real", np.fft.fft(X, norm="ortho").real),
        ("concatenate([x, -x, [[7, 8]]])", np.concatenate([X, -X, [[7, 8]]])),
        ("arange(3) * arange(1, 4)", np.array([0, 2, 6])),
        ("kernel_matrix(x, kernel={'name': 'linear'})", X @ X.T),
        ("slogdet(x).sign * slogdet(x)[-1]", -np.log(13)),
        ("{'dtype': int8, 'data': [1, 2]}[1:]", np.int8([2])),
        ("0 < x + 1 <= 2", X == 1),
        ("x  # why\n + array('x-2.a')", 3 * X),
        ("x", X),
    ],
)
def test_calls_and_names(client, formula, expected):
    client.put("x", X)
    client.put("x-2.a", 2 * X)
    assert_close(evaluate(client, formula), expected)


def test_assignments(client):
    client.put("x", X)
    steps = [
        "$sign, $log = slogdet(x)",
        "_, $edges = histogram(x, 2)",
        "$a, $b = x, 2 * x",
        "$a, $b = $b, $a + $b",
        {"op": "negative", "x": "$a", "out": "$a"},
        "$a *= 1 + 2",
        "array('kept-1') = $a",
        "x += 1",
    ]
    result = client.run(steps, ["$sign", "$log", "$edges", "$b"])

    assert_same(result["$sign"], -1.0)
    assert_close(result["$log"], np.log(13))
    assert_same(result["$edges"], [-3, 0.5, 4])
    assert_same(result["$b"], 3 * X)
    assert_same(client.get("kept-1"), -6 * X)
    assert_same(client.get("x"), X + 1)
    assert names(client) == ["kept-1", "x"]


def test_functions_are_called_as_operations_are(start_server):
    client = start_server().client
    for name, inputs, steps, returns in [
        ("both", ["a", "b"], ["$p, $q = $a - $b, $a * $b"], ["$p", "$q"]),
        ("keep", ["x"], ["kept = $x"], []),
    ]:
        client.call("function_put", name=name, inputs=inputs, steps=steps, **{"return": returns})
    client.run(["$p, _ = both([5], 3)", "keep($p + 10 * both(b=$p, a=4).q)"])
    assert_same(client.get("kept"), [82])
    with pytest.raises(arrayd.Error, match="keep gives no result"):
        client.run(["$y = keep(1)"])


# Each has a » before the character that the error points at.
MISTAKES = {
    "» ": "empty",
    "»x + 1": 'no "="',
    "$y »x": 'expected "="',
    "$y = x +»": "expected a value",
    "$y = x »x": "may be missing",
    "$y = x\n»$z = x": "one assignment",
    "$y = $z »= x": "one assignment",
    "$y = x»)": "end of the formula",
    "$y = abs»((x)": "never closed",
    "$y = [1, 2»)": 'expected "," or "]"',
    "$y = x »and x": "logical_and",
    "$y = x »|| x": "logical_or",
    "$y = »not x": "logical_not",
    "$y = x »if x else x": "where",
    "$y = x»; $z = x": "one assignment",
    "$y = abs('é') »\N{MINUS SIGN} 1": "U+2212",
    "$y = »\x01": "U+0001",
    "$y = »$ x": "temporary",
    "$y = fft(x, norm=»'ortho)": "no closing",
    "$y = array('a»\\n')": "backslash",
    "$y = »2x": "a product needs *",
    "$y = »2i": "ends in j",
    "$y = »1__0": "underscore",
    "$y = »0x": "not a number",
    "$y = »012": "leading zeros",
    "$y = »1" + "0" * 400: "too large",
    "$y = x + 1 »/ 0": "division by zero",
    "$y = 0 »** -1": "division by zero",
    "$y = 9 »** 9 ** 9": "overflow",
    "$y = 10.0 »** 400": "overflow",
    "$y = 1 »<< -1": "negative count",
    "$y = 2.0 »^ 2": "** is the power",
    "$y = »~1.5": "floating-point",
    "$y = 1j »< 2": "complex",
    "$y = 2 »@ 2": "two numbers",
    "$y = x + »'x'": "a string is not an array",
    "$y = »None": "None is not an array",
    "$y = abs(»...)": "subscript",
    "$y = [1, »x]": "stack",
    "$y = {»dtype: int8}": "quoted",
    "$y = {'dtype' »int8}": '":"',
    "$y = »array([1, 2])": "one quoted name",
    "$y = »array('a b')": "cannot name an array",
    "$y = »array('$_.0')": "the server's own",
    "$y = »cumsumm(x)": '"cumsum"',
    "$y = np».abs(x)": "no methods or modules",
    "$y = x».shape": "T, real and imag",
    "$y = x».* x": "elementwise",
    "$y = 2»(x)": "cannot be called",
    "$y = abs(x, »x)": "at most 1",
    "$y = sum(axis=0, »x)": "cannot follow a keyword",
    "$y = sum(x, keepdims=»true)": "True or False",
    "$y = abs(x, out=»z)": "takes no out",
    "$y = abs(x, op=»sum)": "takes no op",
    "$y = x»[]": "empty",
    "$y = x[»0.5]": "a position is an integer",
    "$y = x[»[0, 1]]": "take(",
    "$y = x[0:1:1»:1]": "start:stop:step",
    "$y = x[..., »...]": "at most one",
    "$y = x[" + "0," * 33 + "»0]": "too long",
    "$y = 2»[0]": "no subscripts",
    "$y = »slogdet(x)": "gives 2 results",
    "$y = slogdet(x)[»2]": "from 0 to 1",
    "$y = slogdet(x)».size": 'no result "size"',
    "$a, $b, $c »= slogdet(x)": "3 names",
    "$a, $b »= x": "2 names",
    "x»[0] = 1": "only a name",
    # The rest are found once the calls meet their arrays.
    "$y = 1 + »sum(x, axes=0)": '"axis"',
    "$y = 1 + »sum(x, x=x)": "twice",
    "$y = 1 + »reshape(x)": '"shape"',
    "$y = 1 + »sum(x, 1j)": "a complex number",
    "$y = 1 + »sum(x, 5)": "axis",
    "$y = »{'dtype': float32, 'data': [1j]}": "is complex",
    "$y = abs(x) »+ [1, 2, 3]": "broadcast",
    "$y = -x»[2]": "out of range",
    "$y = x »* $unset": "$unset",
}


@pytest.mark.parametrize("marked", MISTAKES, ids=lambda marked: ascii(marked[:40]))
def test_a_mistake_names_its_place(client, refuse, marked):
    client.put("x", X)
    error = refuse("run", {"steps": ["kept = x + x + x", marked.replace("»", "")]})
    assert MISTAKES[marked] in error.message
    assert (error.details["step"], error.details["column"]) == (1, marked.index("»") + 1)


@pytest.mark.parametrize(
    ("marked", "code"),
    [
        ("$y = x »+ absent", "not_found"),
        ("$y = 2 * »cholesky(x + 1) - 1", "not_positive_definite"),
        ("$y = 2 * »take(x, [9]) - 1", "invalid_argument"),
    ],
)
def test_a_later_failure_keeps_its_code(client, refuse, marked, code):
    client.put("x", X)
    steps = ["kept = x + x + x", marked.replace("»", "")]
    error = refuse("run", {"steps": steps, "return": ["$y"]}, code=code)
    assert (error.details["step"], error.details["column"]) == (1, marked.index("»") + 1)


@pytest.mark.parametrize("formula", ["$y = delete('x')", "$y = get('x')", "$y = run(['x = 1'])"])
def test_only_what_can_be_a_step_can_be_called(client, refuse, formula):
    client.put("x", X)
    assert refuse("run", {"steps": [formula]}).details["column"] == 6


@pytest.mark.parametrize(("before", "after"), [("(", ")"), ("abs(", ")"), ("-", ""), ("1 ** ", "")])
def test_depth_is_limited(client, refuse, before, after):
    assert_same(evaluate(client, before * 64 + "1" + after * 64), 1)
    for depth in (65, 10_000):
        error = refuse("eval", {"formula": before * depth + "1" + after * depth})
        assert "at most 64 deep" in error.message
        assert error.details["column"] == 65 * len(before) + 1


def test_length_is_limited(client, refuse):
    longest = "10" + "+1" * 32_767
    assert_same(evaluate(client, longest), 32_777)
    assert "at most 65536 bytes" in refuse("eval", {"formula": longest + " "}).message


def test_each_call_counts_as_a_step(start_server):
    client = start_server(max_steps=20).client
    assert_same(evaluate(client, "$x" + " + $x" * 10, x=np.arange(2)), [0, 11])
    for op, args in [
        ("eval", {"formula": "$x" + " + $x" * 21, "x": [1]}),
        ("run", {"steps": ["$x = [1]", *["$x = $x + $x + $x"] * 11]}),
    ]:
        with pytest.raises(arrayd.Error, match=r"too_large.*--max-steps"):
            client.call(op, **args)


def test_eval_with_json(server):
    call = {"formula": "abs(fft($x)) ** 2", "x": [1, 2, 3, 4]}
    result = server.http("POST", "/v1/ops/eval", call).json()["result"]
    assert result["dtype"] == "float64"
    assert result["data"] == pytest.approx([100, 8, 4, 8])


def test_eval_with_a_file(server, client, rng):
    x, h = sample(rng, (3, 4)), sample(rng, 4)
    client.put("h", h)
    query = urllib.parse.urlencode({"formula": "$x * h + $k", "k": 2}, quote_via=urllib.parse.quote)
    response = server.http("POST", f"/v1/ops/eval?{query}", to_npy(x))
    assert response.status == 200, response.body
    assert_same(from_npy(response.body), x * h + 2)


def test_eval_over_zeromq(stream, rng):
    x = sample(rng, 8)
    assert_same(evaluate(stream, "$x[::2] * 2", x=x), x[::2] * 2)
    with pytest.raises(arrayd.Error) as caught:
        evaluate(stream, "$x +", x=x)
    assert caught.value.details["column"] == 5


def test_eval_takes_the_keys_of_a_call(client):
    client.put("x", X)
    assert evaluate(client, "$a @ x", a="x", dry_run=True)["shape"] == [2, 2]
    assert evaluate(client, "slogdet(-x)").keys() == {"sign", "logabsdet"}
    assert_same(client.submit("eval", formula="x * 1j").wait(), X * 1j)
    assert evaluate(client, "$a + x", a="x", out="y", free=["x"])["name"] == "y"
    assert_same(client.get("y"), 2 * X)
    assert names(client) == ["y"]


def test_eval_refuses(refuse):
    refuse("eval", {"x": [1]}, "formula")
    refuse("eval", {"formula": 1}, "formula")
    assert refuse("eval", {"formula": "y = $x", "x": [1]}).details["column"] == 3
    assert "$y" in refuse("eval", {"formula": "$x + $y", "x": [1]}).message


def test_the_commands_in_the_manual(shell, tmp_path):
    np.save(tmp_path / "signal.npy", [1.0, 2, 6])
    commands = re.search(r"```sh\n(.*?)```", (ROOT / "docs/formulas.md").read_text(), re.S)[1]
    assert b'"data":[100.0,' in shell(commands)
    assert_same(np.load(tmp_path / "centred.npy"), [-2.0, -1, 3])


def outcome(client, program, steps, arrays):
    """What the steps return, and what the program's resident names then hold."""
    for name, (array, place) in program.inputs.items():
        client.put(name, array, place)
    for name, array in arrays.items():
        client.put(name, array)
    values = client.run(steps, program.returns)
    values |= {name: client.get(name) for name in names(client) if name not in arrays}
    client.call("delete", names=names(client))
    return values


@pytest.mark.filterwarnings("ignore:implicit_transfer")
@pytest.mark.timeout(0)  # the run can be made any length, and each call has its own deadline
@pytest.mark.parametrize(("devices", "count"), [(1, 100), (3, 30)])
def test_random_programs_give_the_same_bits(client, pool, devices, count):
    client = pool if devices > 1 else client
    step_count = formula_count = 0
    for seed in seeds(2 if ON_GPU else count):
        program = Program(seed, Scale(devices=devices), ROWS)
        formulas, arrays = as_formulas(program.steps, program.returns)
        try:
            expected = outcome(client, program, program.steps, {})
            actual = outcome(client, program, formulas, arrays)
            assert actual.keys() == expected.keys()
            for name in expected:
                assert_same_bits(actual[name], expected[name])
        except Exception as error:
            raise AssertionError("\n".join([f"{error}\nseed {seed}:", *formulas])) from error
        step_count += len(program.steps)
        formula_count += len(formulas)
    assert formula_count < step_count  # so some were nested
