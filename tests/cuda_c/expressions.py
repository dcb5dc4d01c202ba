"""A call of each documented device function. `functions.cu` declares the variables that they use."""

# ruff: noqa: SIM905

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

MODES = ("rn", "rz", "rd", "ru")


class Case(NamedTuple):
    """With no bounds, the result must be NVIDIA's bit for bit."""

    function: str
    expression: str
    ulp: int = 0
    absolute: float = 0
    # Threads whose recorded result is wrong.
    unsound: tuple[int, ...] = ()


def calls(names: str, arguments: str, ulp: int = 0, absolute: float = 0) -> list[Case]:
    return [Case(name, f"{name}({arguments})", ulp, absolute) for name in names.split()]


# CUDA's bounds in units of the last place, for floats and for doubles.
BOUNDS = """
acos 2 2 acosh 4 3 asin 2 2 asinh 3 3 atan 2 2 atanh 3 2 cbrt 1 1 rcbrt 1 1 cos 2 2 sin 2 2 tan 4 2 sinpi 1 2 cospi 1
2 sinh 3 2 cosh 2 1 tanh 2 1 exp 2 1 exp2 2 1 exp10 2 1 expm1 1 1 log 1 1 log2 1 1 log10 2 1 log1p 1 1 erf 2 2 erfc 4
5 erfinv 2 5 erfcinv 4 6 erfcx 4 4 normcdf 5 5 normcdfinv 5 8 tgamma 5 10 rsqrt 2 1 cyl_bessel_i0 6 6 cyl_bessel_i1 6
6 atan2 3 2 pow 4 2 hypot 3 2 rhypot 2 1 norm3d 3 2 rnorm3d 2 1 norm4d 3 2 rnorm4d 2 1
"""
ARITY = {"atan2": 2, "pow": 2, "hypot": 2, "rhypot": 2, "norm3d": 3, "rnorm3d": 3, "norm4d": 4, "rnorm4d": 4}


def maths(is_double: bool) -> Iterator[Case]:
    f, (a, b, c), spare = ("", "xyz", "w") if is_double else ("f", "abc", "d")
    words, bessel = BOUNDS.split(), ((7, 5e-12) if is_double else (9, 2.2e-6))

    def named(names: str) -> str:
        return " ".join(name + f for name in names.split())

    for name, bound in zip(words[::3], words[1 + is_double :: 3], strict=True):
        yield from calls(name + f, ", ".join([a, b, c, b][: ARITY.get(name, 1)]), int(bound))
    yield from calls(named("ceil fabs floor logb nearbyint rint round sqrt trunc ilogb llrint llround lrint lround"), a)
    yield from calls(named("copysign fdim fmax fmin fmod nextafter remainder fdivide"), f"{a}, {b}")
    yield from calls(
        named("ldexp scalbn scalbln"), f"{a}, int(i % {4400 if is_double else 600}) - {2200 if is_double else 300}"
    )
    yield from calls(named("fma"), f"{a}, {b}, {c}") + calls(named("nan"), '""')
    yield from calls("isnan isinf isfinite signbit abs", a) + calls("min max", f"{a}, {b}")
    yield from calls("pow", f"({spare} = t / 8.f - 3), int(t % 9) - 4", 4)
    # No bound is given near the zeros of lgamma.
    yield from calls(named("lgamma"), f"{a} > -23 && {a} < -2.2f ? -{a} : {a}", 4 if is_double else 6)
    yield from calls(named("j0 j1 y0 y1"), a, *bessel) + calls(named("yn"), f"t % 7, {a}", 32, bessel[1])
    # NVIDIA's gives NaN for tiny arguments, where the result is near zero.
    yield Case(f"jn{f}", f"jn{f}(t % 7, {a})", 32, bessel[1], unsound=(9, 41, 47, 53) if is_double else (9, 17, 59))
    yield from calls(named("norm rnorm"), f"3, {a}s", 3)
    for name, arguments, second, bound in [
        ("frexp", f"{a}, &n", "n", 0),
        ("modf", f"{a}, &{spare}", spare, 0),
        ("remquo", f"{a}, {b}, &n", "n % 8", 0),
    ]:
        yield from calls(name + f, arguments)
        yield Case(name + f, f"isfinite({name}{f}({arguments})) ? {second} : 0", bound)
    for name, part in product(("sincos", "sincospi"), "01"):
        yield Case(name + f, f"({name}{f}({a}, {a}s, {a}s + 1), {a}s[{part}])", 2)


def intrinsics() -> Iterator[Case]:
    for mode in MODES:
        for letter, real, a, b, c in [("f", "float", *"abc"), ("d", "double", *"xyz")]:
            yield from calls(" ".join(f"__{letter}{name}_{mode}" for name in ("add", "sub", "mul", "div")), f"{a}, {b}")
            yield from calls(f"__{letter}rcp_{mode} __{letter}sqrt_{mode}", a)
            yield from calls(
                f"__fmaf_{mode} __fmaf_ieee_{mode}" if letter == "f" else f"__fma_{mode}", f"{a}, {b}, {c}"
            )
            for whole in ("int", "uint", "ll", "ull"):
                yield from calls(f"__{real}2{whole}_{mode}", a)
                if letter == "f" or "ll" in whole or mode == "rn":
                    yield from calls(f"__{whole}2{real}_{mode}", "p" if "ll" in whole else "i")
        yield from calls(f"__double2float_{mode}", "x")
    yield from calls("__frsqrt_rn __saturatef __float_as_int __float_as_uint", "a")
    yield from calls("__double_as_longlong __double2hiint __double2loint", "x")
    yield from calls("__int_as_float __uint_as_float", "i") + calls("__longlong_as_double", "p")
    yield from calls("__hiloint2double", "i, j") + calls("__fdividef", "a, b", 2)
    yield from calls("__sinf __cosf", "small", 0, 2**-21) + calls("__tanf", "small / 3", 0, 2**-19)
    yield from calls("__expf __exp10f", "small", 10) + calls("__logf __log2f __log10f", "a", 3, 2**-21)
    yield from calls("__powf", "fabsf(small), small", 32) + calls("__tanhf", "a", 0, 2**-11)
    yield Case("__sincosf", "(__sincosf(small, as, as + 1), as[0] + 2 * as[1])", 0, 2**-19)


def integers() -> Iterator[Case]:
    yield from calls("__brev __clz __ffs __popc __nv_bswap16 __nv_bswap32", "i") + calls("abs", "int(i | 1)")
    yield from calls("__brevll __clzll __ffsll __popcll __nv_bswap64", "p") + calls("labs llabs", "p | 1")
    yield from (
        calls("__hadd __rhadd min max", "int(i), int(j)") + calls("min max", "int(i), j") + calls("min max", "p, q")
    )
    yield from calls("__uhadd __urhadd __mul24 __umul24 __mulhi __umulhi umin umax", "i, j")
    yield from calls("__mul64hi __umul64hi llmin llmax ullmin ullmax", "p, q") + calls(
        "__fns", "i, j % 32, int(k % 9) - 4"
    )
    yield from calls("__sad __usad __byte_perm __funnelshift_l __funnelshift_r __dp4a __dp2a_lo __dp2a_hi", "i, j, k")
    yield from calls("__funnelshift_lc __funnelshift_rc", "i, j, k % 40")
    yield from calls("__dp4a __dp2a_lo __dp2a_hi", "int(i), int(j), int(k)")
    tests = [kind + test for kind in ("cmp", "set") for test in "eq ne ges geu gts gtu les leu lts ltu".split()]
    for count in "24":
        yield from calls(" ".join(f"__v{name}{count}" for name in ("abs", "absss", "neg", "negss")), "i")
        names = (
            "absdiffs absdiffu add addss addus avgs avgu haddu maxs maxu mins minu sads sadu sub subss subus".split()
        )
        yield from calls(" ".join(f"__v{name}{count}" for name in names + tests), "i, j")
    for which, kind in product(("min", "max"), ("s32", "u32", "s16x2", "u16x2")):
        yield from calls(f"__vi{which}3_{kind} __viadd{which}_{kind}", "i, j, k")
        flags = "flags, flags + 1" if "x2" in kind else "flags"
        yield Case(f"__vib{which}_{kind}", f"(p = __vib{which}_{kind}(i, j, {flags}), 4 * p + 2 * flags[0] + flags[1])")
        if kind[0] == "s":
            yield from calls(f"__vi{which}3_{kind}_relu __viadd{which}_{kind}_relu", "i, j, k")
            yield from calls(f"__vi{which}_{kind}_relu", "i, j")


def threads() -> Iterator[Case]:
    yield from calls("__syncthreads_count __syncthreads_and __syncthreads_or", "i & 1") + calls("__activemask", "")
    yield from calls("__all_sync __any_sync __uni_sync __ballot_sync", "~0u, t < 40")
    for value in ("i", "a", "p", "x"):
        yield from calls("__shfl_sync __shfl_up_sync __shfl_down_sync __shfl_xor_sync", f"~0u, {value}, j % 16, 16")
    yield from calls("__match_any_sync", "~0u, i % 5") + calls("__match_any_sync", "~0u, p % 3 << 40")
    yield Case("__match_all_sync", "(i = __match_all_sync(~0u, t / 40, &n), i - n)")
    yield from calls(" ".join(f"__reduce_{name}_sync" for name in "add min max and or xor".split()), "~0u, i")
    yield from calls("__reduce_min_sync __reduce_max_sync", "~0u, int(i)")
    for name in ("__syncthreads", "__syncwarp"):
        yield Case(name, f"({name}(), near[t] = i, {name}(), near[t ^ 1])")
    for name in ("__threadfence()", "__threadfence_block()", "__threadfence_system()", "__nanosleep(1)"):
        yield Case(name.split("(")[0], f"(*cell = p, {name}, *cell)")
    for scope in ("", "_block", "_system"):
        for names, kind, operands in [
            ("Add Sub Exch Min Max And Or Xor", "int", "j"),
            ("Min Max Inc Dec", "unsigned", "j"),
            ("Add Exch Min Max And Or Xor", "unsigned long long", "q"),
            ("Min Max", "long long", "q"),
            ("Add Exch", "float", "1.5f"),
            ("Add", "double", "y"),
            ("CAS", "unsigned", "t % 2 ? p : j, k"),
            ("CAS", "unsigned long long", "t % 2 ? p : q, k"),
        ]:
            for name in (f"atomic{name}{scope}" for name in names.split()):
                start = "small" if kind in ("float", "double") else "p"
                yield Case(name, f"(*({kind} *)cell = {start}, {name}(({kind} *)cell, {operands}), *({kind} *)cell)")
    for name in "add sub and or xor min max".split():
        order = "__NV_ATOMIC_ACQ_REL, __NV_THREAD_SCOPE_DEVICE"
        yield Case(
            f"__nv_atomic_fetch_{name}", f"(*cell = p, q = __nv_atomic_fetch_{name}(cell, q, {order}), q + 3 * *cell)"
        )
        yield Case(f"__nv_atomic_{name}", f"(*cell = p, __nv_atomic_{name}(cell, q, {order}), *cell)")
    order = "__NV_ATOMIC_SEQ_CST, __NV_THREAD_SCOPE_DEVICE"
    for name, arguments in [
        ("load", "cell, &q"),
        ("load_n", "cell"),
        ("store", "cell, &q"),
        ("store_n", "cell, q"),
        ("exchange", "cell, &q, &p"),
        ("exchange_n", "cell, q"),
        ("compare_exchange", "cell, t % 2 ? &p : &q, &q, false, __NV_ATOMIC_SEQ_CST"),
        ("compare_exchange_n", "cell, t % 2 ? &p : &q, 7ull, false, __NV_ATOMIC_SEQ_CST"),
    ]:
        call = f"{'q = ' * name.endswith('_n') * ('store' not in name and 'compare' not in name)}__nv_atomic_{name}"
        yield Case(f"__nv_atomic_{name}", f"(*cell = p, {call}({arguments}, {order}), *cell + 3 * p + 5 * q)")
    yield Case("__nv_atomic_thread_fence", f"(*cell = p, __nv_atomic_thread_fence({order}), *cell)")
    yield from calls("__ldg __ldca __ldcg __ldcs __ldlu __ldcv", "&in->p") + calls(
        "__ldg __ldcg", "(const char2 *)&in->p"
    )
    yield from (Case(name, f"({name}(cell, p), *cell)") for name in ("__stwb", "__stcg", "__stcs", "__stwt"))
    for space, address in [("global", "cell"), ("shared", "near + t"), ("constant", "&table"), ("local", "as + t % 2")]:
        yield Case(
            f"__is{space.title()}",
            f"2 * __is{space.title()}({address}) + __is{space.title()}(t % 2 ? (void *)cell : near)",
        )
        for name in (f"__cvta_generic_to_{space}", f"__cvta_{space}_to_generic"):
            yield Case(name, f"__cvta_{space}_to_generic(__cvta_generic_to_{space}({address})) == {address} ? t : -1")
    yield Case("memcpy", "(memcpy(cell, &q, 8), memcpy(cell, &in->p, t % 9), *cell)")
    yield Case("memset", "(*cell = q, memset(cell, i, t % 9), *cell)")
    for name in ("malloc", "free"):
        yield Case(name, "[&] { auto it = (volatile int *)malloc(4); *it = i; n = *it; free((void *)it); return n; }()")
    yield from (
        Case(name, f"(p = {name}(), __syncthreads(), (unsigned long long){name}() >= p)")
        for name in ("clock", "clock64")
    )


def textures() -> Iterator[Case]:
    yield Case("tex1Dfetch", "tex1Dfetch<float>(objects[0], t % 16)")
    yield Case("tex2Dgather", "tex2Dgather<float4>(objects[3], t % 3 + 1, t / 4 % 3 + 1, 0).y")
    x, y, z, layer, direction = (
        "t % 4 + .5f",
        "t / 4 % 4 + .5f",
        "t / 16 + .5f",
        "t / 32",
        "small, .9f - t % 3, t % 5 - 2.1f",
    )
    for index, (name, place, slope, cell) in enumerate(
        [
            ("1D", x, "0.f", ""),
            ("2D", f"{x}, {y}", "float2{}", ", t / 4 % 4"),
            ("3D", f"{x}, {y}, {z}", "float4{}", ", t / 4 % 4, t / 16"),
            ("1DLayered", f"{x}, {layer}", "0.f", f", {layer}"),
            ("2DLayered", f"{x}, {y}, {layer}", "float2{}", f", t / 4 % 4, {layer}"),
            ("Cubemap", direction, "float4{}", ", t / 4 % 4, t % 6"),
            ("CubemapLayered", f"{direction}, {layer}", "float4{}", ", t / 4 % 4, t % 12"),
        ]
    ):
        texture, surface = f"objects[{2 * index + 1}]", f"objects[{2 * index + 2}]"
        for suffix, more in [("", ""), ("Lod", ", 0"), ("Grad", f", {slope}, {slope}")]:
            yield Case(f"tex{name}{suffix}", f"tex{name}{suffix}<float>({texture}, {place}{more})")
        # The kernel `fill` has written what is read here.
        for function in (f"surf{name}read", f"surf{name}write"):
            mode = "Clamp" if "read" in function else "Zero"
            yield Case(function, f"surf{name}read<float>({surface}, 4 * (t % 5){cell}, cudaBoundaryMode{mode})")


def narrow(word: str) -> Iterator[Case]:
    """`h`, `g` and `e` are of the type, and `H`, `G` and `E` are pairs."""
    one, two = "h", "H"
    for mode in MODES:
        yield from calls(f"__float2{word}_{mode}", "a")
        for whole in ("short", "ushort", "int", "uint", "ll", "ull"):
            yield from calls(f"__{whole}2{word}_{mode}", "p >> j % 64" if "ll" in whole else "i >> j % 32")
            yield from calls(f"__{word}2{whole}_{mode}", one)
    yield from calls(f"__float2{word} __float2{word}2_rn", "a") + calls(f"__double2{word}", "x")
    yield from calls(f"__floats2{word}2_rn", "a, b") + calls(f"__float22{word}2_rn", "make_float2(a, b)")
    yield from calls(
        f"__{word}2float __{word}2char_rz __{word}2uchar_rz __{word}2{word}2 __hisnan __hisinf __habs __hneg", one
    )
    yield from calls(f"__{word}_as_short __{word}_as_ushort", f"__ushort_as_{word}(i)")
    yield from calls(f"__short_as_{word} __ushort_as_{word}", "i") + calls(f"make_{word}2 __halves2{word}2", "h, g")
    yield Case(f"__{word}22float2", f"__{word}22float2(H).y")
    yield from calls("__lowhigh2highlow __hisnan2 __habs2 __hneg2", two)
    for side in ("low", "high"):
        yield from calls(f"__{side}2float __{side}2{word} __{side}2{word}2", two) + calls(f"__{side}s2{word}2", "H, G")
    for name, suffix in [*product(("add", "sub", "mul"), ("", "_rn", "_sat")), *product(("min", "max"), ("", "_nan"))]:
        yield from calls(f"__h{name}{suffix}", "h, g") + calls(f"__h{name}2{suffix}", "H, G")
    yield from calls("__hdiv", "h, g", 1) + calls("__h2div", "H, G", 1) + calls("__hcmadd", "H, G, E")
    yield from calls("__hfma __hfma_sat __hfma_relu", "h, g, e") + calls("__hfma2 __hfma2_sat __hfma2_relu", "H, G, E")
    for test in (name + suffix for name in ("eq", "ne", "lt", "le", "gt", "ge") for suffix in ("", "u")):
        yield from calls(f"__h{test}", "h, g") + calls(f"__h{test}2 __h{test}2_mask __hb{test}2", "H, G")
    for name in "ceil floor rint trunc".split():
        yield from calls(f"h{name}", one) + calls(f"h2{name}", two)
    for name in "cos sin exp exp2 exp10 log log2 log10 rcp rsqrt sqrt tanh tanh_approx".split():
        yield from calls(f"h{name}", one, 1) + calls(f"h2{name}", two, 1)
    for value, other in ("hg", "HG"):
        yield from calls("__shfl_sync __shfl_up_sync __shfl_down_sync __shfl_xor_sync", f"~0u, {value}, 3")
        place = f"(decltype({value}) *)cell"
        yield Case("atomicAdd", f"(*{place} = {value}, atomicAdd({place}, {other}), *{place})")
        yield from calls("__ldg __ldca __ldcg __ldcs __ldlu __ldcv", f"(const decltype({value}) *)&in->i")
        yield from (
            Case(name, f"({name}({place}, {value}), *{place})") for name in ("__stwb", "__stcg", "__stcs", "__stwt")
        )
        yield from (
            Case(f"operator{symbol}", f"{value} {symbol} {other}") for symbol in "+ - * == != < <= > >=".split()
        )
        yield from [
            Case("operator++", f"++{value}"),
            Case("operator--", f"--{value}"),
            Case("operator/", f"{value} / {other}", 1),
        ]


def groups() -> Iterator[Case]:
    for name in "thread_rank num_threads".split():
        yield from (Case(name, f"cg::{group}().{name}()") for group in ("this_grid", "this_thread_block"))
    members = (
        "thread_rank() size() shfl(p,0) shfl_up(i,1) shfl_down(x,2) any(t==5) all(t!=5) ballot(j&1) match_any(j%3)"
    )
    for group in ("tile", "cg::binary_partition(tile, t % 3 == 0)", "cg::labeled_partition(tile, i % 3)"):
        for call in members.split():
            yield Case(call.split("(")[0], f"{group}.{call}")
        yield from (
            Case(name, f"cg::{name}({group}, i, cg::plus<unsigned>())")
            for name in ("reduce", "inclusive_scan", "exclusive_scan")
        )
    yield from (
        Case(call.split("(")[0], f"tile.{call}")
        for call in ("meta_group_rank()", "meta_group_size()", "shfl_xor(i, 5)")
    )
    yield from (
        Case("reduce", f"cg::reduce(tile, int(i), cg::{name}<int>())")
        for name in "less greater bit_and bit_or bit_xor".split()
    )
    yield Case("coalesced_threads", "cg::coalesced_threads().size()")
    yield Case("tiled_partition", "cg::tiled_partition(cg::this_thread_block(), 4).thread_rank()")
    for name in ("memcpy_async", "wait"):
        yield Case(
            name,
            "(tile.sync(), cg::memcpy_async(tile, near + t / 8 * 8, &(in - t % 8)->i, 12), "
            "cg::wait(tile), near[t / 8 * 8 + t % 3])",
        )
    shapes = ("16, 16, 16", "32, 8, 16", "8, 32, 16")
    kinds = (
        "half, half, half",
        "half, half, float",
        "nv_bfloat16, nv_bfloat16, float",
        "signed char, signed char, int",
    )
    forms = [
        *map(", ".join, product(shapes, kinds)),
        "16, 16, 8, wmma::precision::tf32, float, float",
        "8, 8, 4, double, double, double",
    ]
    for form, name in zip(
        forms, 4 * ["mma_sync", "load_matrix_sync", "store_matrix_sync", "fill_fragment"], strict=False
    ):
        yield Case(name, f"multiplied<{form}>(t)")
    for name in "cuCadd cuCsub cuCmul cuCdiv".split():
        yield Case(name + "f", f"{name}f({{small, 2}}, {{t / 8.f, 1}}).y", 0, 1e-5)
        yield Case(name, f"{name}({{small, 2}}, {{t / 8., 1}}).x", 0, 1e-13)


def language() -> Iterator[Case]:
    """No functions: these check the back end on what is rare in kernels."""
    wide, other = "((unsigned __int128)p << 64 | q)", "((unsigned __int128)q << j % 64 | 1)"
    texts = [f"folded({wide} {symbol} {other})" for symbol in "+-*/%"] + [
        f"{wide} < {other}",
        f"(__int128){wide} < (__int128){other}",
    ]
    texts += [f"folded((__int128){wide} {symbol} (__int128){other})" for symbol in "/%"]
    texts += [
        f"folded({cast}{wide} {symbol} k % 128)" for cast, symbol in [("", "<<"), ("", ">>"), ("(__int128)", ">>")]
    ]
    texts += [
        f"(double)({wide} >> k % 128)",
        f"(float)((__int128){wide} >> k % 128)",
        "folded((__int128)(small * 1e30))",
    ]
    texts += [
        f"({kind})(({kind})i {symbol} ({kind})(j | 1))"
        for kind in ("signed char", "unsigned short")
        for symbol in "*/%"
    ]
    texts += [f"({kind}){value}" for kind in ("int", "unsigned", "long long", "unsigned long long") for value in "ax"]
    texts += [
        "p << k % 64 | p >> (64 - k % 64) % 64",
        "i << k % 32 | i >> (32 - k % 32) % 32",
        "i + j < i ? ~0u : i + j",
    ]
    texts += ["(p > q) - (p < q)", "p && p * q / p != q", "summed(3, 1 * t, 2.5, 3ll)", "recursed(t % 9)", "packed(p)"]
    texts += ["[&] { switch (i % 7) { case 0: return j; case 3: case 4: return k; case 6: return 1u; } return 2u; }()"]
    texts += ["[&] { for (n = 0; n < t; n++) { auto old = i; i = j, j = old; } return i - j; }()"]
    texts += ["[&] { int many[200] = {}; many[i % 200] = j; return many[j % 200] + many[i % 200]; }()"]
    texts += ["[&] { const uint3 &it = t % 2 ? threadIdx : blockIdx; dim3 size = blockDim; return it.x + size.x; }()"]
    texts += ["[&] { auto it = new float2[2]{{a, b}, {c, a}}; d = it[t % 2].y; delete[] it; return d; }()"]
    yield from (Case("", text) for text in texts)


GROUPS: dict[str, list[Case]] = {
    "floats": [*maths(False)],
    "doubles": [*maths(True)],
    "intrinsics": [*intrinsics()],
    "integers": [*integers()],
    "threads": [*threads()],
    "textures": [*textures()],
    "half": [*narrow("half")],
    "bfloat16": [*narrow("bfloat16")],
    "groups": [*groups()],
    "language": [*language()],
}
