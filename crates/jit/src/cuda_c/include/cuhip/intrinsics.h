// Integer and floating-point intrinsics, and casts.

#define __CUHIP_ORDER(T, A, B)                                                                       \
    __CUHIP_INLINE T min(A a, B b) { return (T)a < (T)b ? a : b; }                                   \
    __CUHIP_INLINE T max(A a, B b) { return (T)a > (T)b ? a : b; }
#define __CUHIP_INTEGERS(T)                                                                          \
    __CUHIP_ORDER(T, T, T) __CUHIP_ORDER(unsigned T, unsigned T, unsigned T)                         \
    __CUHIP_ORDER(unsigned T, T, unsigned T) __CUHIP_ORDER(unsigned T, unsigned T, T)                \
    __CUHIP_INLINE T abs(T a) { return a < 0 ? -(unsigned T)a : a; }
__CUHIP_INTEGERS(int) __CUHIP_INTEGERS(long) __CUHIP_INTEGERS(long long)
#define __CUHIP_NAMED_ORDER(prefix, T)                                                               \
    __CUHIP_INLINE T prefix##min(T a, T b) { return min(a, b); }                                     \
    __CUHIP_INLINE T prefix##max(T a, T b) { return max(a, b); }
__CUHIP_NAMED_ORDER(u, unsigned) __CUHIP_NAMED_ORDER(ll, long long) __CUHIP_NAMED_ORDER(ull, unsigned long long)
__CUHIP_INLINE long labs(long a) { return abs(a); }
__CUHIP_INLINE long long llabs(long long a) { return abs(a); }

__CUHIP_INLINE unsigned __brev(unsigned a) { return __builtin_bitreverse32(a); }
__CUHIP_INLINE unsigned long long __brevll(unsigned long long a) { return __builtin_bitreverse64(a); }
__CUHIP_INLINE int __clz(int a) { return a ? __builtin_clz(a) : 32; }
__CUHIP_INLINE int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
__CUHIP_INLINE int __ffs(int a) { return __builtin_ffs(a); }
__CUHIP_INLINE int __ffsll(long long a) { return __builtin_ffsll(a); }
__CUHIP_INLINE int __popc(unsigned a) { return __builtin_popcount(a); }
__CUHIP_INLINE int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
__CUHIP_INLINE unsigned short __nv_bswap16(unsigned short a) { return __builtin_bswap16(a); }
__CUHIP_INLINE unsigned __nv_bswap32(unsigned a) { return __builtin_bswap32(a); }
__CUHIP_INLINE unsigned long long __nv_bswap64(unsigned long long a) { return __builtin_bswap64(a); }
__CUHIP_INLINE int __hadd(int a, int b) { return (a & b) + ((a ^ b) >> 1); }
__CUHIP_INLINE int __rhadd(int a, int b) { return (a | b) - ((a ^ b) >> 1); }
__CUHIP_INLINE unsigned __uhadd(unsigned a, unsigned b) { return (a & b) + ((a ^ b) >> 1); }
__CUHIP_INLINE unsigned __urhadd(unsigned a, unsigned b) { return (a | b) - ((a ^ b) >> 1); }

#define __CUHIP_OF_ONE(T, t, name, A, a, opcode) __CUHIP_INLINE T name(A x) __CUHIP_PTX(T, t, opcode " %0, %1;", a(x))
#define __CUHIP_OF_TWO(T, t, name, opcode) __CUHIP_INLINE T name(T x, T y) __CUHIP_PTX(T, t, opcode " %0, %1, %2;", t(x), t(y))
#define __CUHIP_OF_THREE(T, t, name, A, opcode)                                                      \
    __CUHIP_INLINE T name(A x, A y, T z) __CUHIP_PTX(T, t, opcode " %0, %1, %2, %3;", t(x), t(y), t(z))
__CUHIP_OF_TWO(int, "r", __mul24, "mul24.lo.s32") __CUHIP_OF_TWO(unsigned, "r", __umul24, "mul24.lo.u32")
__CUHIP_OF_TWO(int, "r", __mulhi, "mul.hi.s32") __CUHIP_OF_TWO(unsigned, "r", __umulhi, "mul.hi.u32")
__CUHIP_OF_TWO(long long, "l", __mul64hi, "mul.hi.s64") __CUHIP_OF_TWO(unsigned long long, "l", __umul64hi, "mul.hi.u64")
__CUHIP_OF_THREE(unsigned, "r", __sad, int, "sad.s32") __CUHIP_OF_THREE(unsigned, "r", __usad, unsigned, "sad.u32")
__CUHIP_OF_THREE(unsigned, "r", __funnelshift_l, unsigned, "shf.l.wrap.b32")
__CUHIP_OF_THREE(unsigned, "r", __funnelshift_lc, unsigned, "shf.l.clamp.b32")
__CUHIP_OF_THREE(unsigned, "r", __funnelshift_r, unsigned, "shf.r.wrap.b32")
__CUHIP_OF_THREE(unsigned, "r", __funnelshift_rc, unsigned, "shf.r.clamp.b32")
__CUHIP_INLINE unsigned __fns(unsigned mask, unsigned base, int offset)
    __CUHIP_PTX(unsigned, "r", "fns.b32 %0, %1, %2, %3;", "r"(mask), "r"(base), "r"(offset))
__CUHIP_INLINE unsigned __byte_perm(unsigned a, unsigned b, unsigned selector)
    __CUHIP_PTX(unsigned, "r", "prmt.b32 %0, %1, %2, %3;", "r"(a), "r"(b), "r"(selector & 0x7777))
#define __CUHIP_DOT(name, opcode, T, A, B)                                                           \
    __CUHIP_OF_THREE(T, "r", name, T, opcode)                                                        \
    __CUHIP_INLINE T name(A a, B b, T sum) { return name(__CUHIP_CAST(T, a), __CUHIP_CAST(T, b), sum); }
#define __CUHIP_DOTS(name, opcode, A) __CUHIP_DOT(name, opcode ".s32.s32", int, A, char4) __CUHIP_DOT(name, opcode ".u32.u32", unsigned, u##A, uchar4)
__CUHIP_DOTS(__dp4a, "dp4a", char4) __CUHIP_DOTS(__dp2a_lo, "dp2a.lo", short2) __CUHIP_DOTS(__dp2a_hi, "dp2a.hi", short2)

#define __CUHIP_REINTERPRET(A, a, B, b)                                                              \
    __CUHIP_INLINE B __##a##_as_##b(A x) { return __CUHIP_CAST(B, x); }                              \
    __CUHIP_INLINE A __##b##_as_##a(B x) { return __CUHIP_CAST(A, x); }
__CUHIP_REINTERPRET(float, float, int, int) __CUHIP_REINTERPRET(float, float, unsigned, uint)
__CUHIP_REINTERPRET(double, double, long long, longlong)
__CUHIP_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__CUHIP_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
__CUHIP_INLINE double __hiloint2double(int high, int low) { return __CUHIP_CAST(double, (int2{low, high})); }

// `suffix` ends the functions' names, and `mode` is PTX's name for the same rounding.
#define __CUHIP_CONVERSIONS(F, f, real, ftz, name, I, i, whole, suffix, mode)                        \
    __CUHIP_OF_ONE(I, i, __##F##2##name##suffix, F, f, "cvt" mode "i" ftz whole real)                \
    __CUHIP_OF_ONE(F, f, __##name##2##F##suffix, I, i, "cvt" mode real whole)
#define __CUHIP_ARITHMETIC(F, f, real, ftz, letter, fused, suffix, mode)                             \
    __CUHIP_OF_TWO(F, f, __##letter##add##suffix, "add" mode ftz real)                               \
    __CUHIP_OF_TWO(F, f, __##letter##sub##suffix, "sub" mode ftz real)                               \
    __CUHIP_OF_TWO(F, f, __##letter##mul##suffix, "mul" mode ftz real)                               \
    __CUHIP_OF_TWO(F, f, __##letter##div##suffix, "div" mode ftz real)                               \
    __CUHIP_OF_ONE(F, f, __##letter##rcp##suffix, F, f, "rcp" mode ftz real)                         \
    __CUHIP_OF_ONE(F, f, __##letter##sqrt##suffix, F, f, "sqrt" mode ftz real)                       \
    __CUHIP_OF_THREE(F, f, fused##suffix, F, "fma" mode ftz real)                                    \
    __CUHIP_CONVERSIONS(F, f, real, ftz, int, int, "r", ".s32", suffix, mode)                        \
    __CUHIP_CONVERSIONS(F, f, real, ftz, uint, unsigned, "r", ".u32", suffix, mode)                  \
    __CUHIP_CONVERSIONS(F, f, real, ftz, ll, long long, "l", ".s64", suffix, mode)                   \
    __CUHIP_CONVERSIONS(F, f, real, ftz, ull, unsigned long long, "l", ".u64", suffix, mode)
#define __CUHIP_ROUNDED(suffix, mode)                                                                \
    __CUHIP_ARITHMETIC(float, "f", ".f32", __CUHIP_FTZ, f, __fmaf, suffix, mode)                     \
    __CUHIP_ARITHMETIC(double, "d", ".f64", "", d, __fma, suffix, mode)                              \
    __CUHIP_OF_THREE(float, "f", __fmaf_ieee##suffix, float, "fma" mode ".f32")                      \
    __CUHIP_OF_ONE(float, "f", __double2float##suffix, double, "d", "cvt" mode __CUHIP_FTZ ".f32.f64")
__CUHIP_ROUNDED(_rn, ".rn") __CUHIP_ROUNDED(_rz, ".rz") __CUHIP_ROUNDED(_rd, ".rm") __CUHIP_ROUNDED(_ru, ".rp")
__CUHIP_INLINE float __frsqrt_rn(float x) { return 1 / __builtin_sqrt(x); }

#define __CUHIP_APPROXIMATE(name, opcode) __CUHIP_OF_ONE(float, "f", name, float, "f", opcode __CUHIP_FTZ ".f32")
__CUHIP_APPROXIMATE(__sinf, "sin.approx") __CUHIP_APPROXIMATE(__cosf, "cos.approx") __CUHIP_APPROXIMATE(__log2f, "lg2.approx")
__CUHIP_APPROXIMATE(__cuhip_power_of_two, "ex2.approx") __CUHIP_APPROXIMATE(rsqrtf, "rsqrt.approx")
__CUHIP_OF_ONE(float, "f", __saturatef, float, "f", "cvt" __CUHIP_FTZ ".sat.f32.f32")
__CUHIP_OF_ONE(float, "f", __tanhf, float, "f", "tanh.approx.f32")
__CUHIP_OF_TWO(float, "f", __fdividef, "div.approx" __CUHIP_FTZ ".f32")
__CUHIP_INLINE float __expf(float x) { return __cuhip_power_of_two(x * 0x1.715476p0f); }
__CUHIP_INLINE float __exp10f(float x) { return __cuhip_power_of_two(x * 0x1.a934fp1f); }
__CUHIP_INLINE float __logf(float x) { return __log2f(x) * 0x1.62e43p-1f; }
__CUHIP_INLINE float __log10f(float x) { return __log2f(x) * 0x1.344136p-2f; }
__CUHIP_INLINE float __powf(float x, float y) { return __cuhip_power_of_two(y * __log2f(x)); }
__CUHIP_INLINE float __tanf(float x) { return __fdividef(__sinf(x), __cosf(x)); }
__CUHIP_INLINE void __sincosf(float x, float *sine, float *cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
