// Intrinsics on the bytes or halves of a word, and those for dynamic programming.

// `result` is computed for each lane, of the type L, from `a`, `b` and `c`. It may use the lane's `least` and `most`.
#define __CUHIP_EACH_LANE(L, x, y, z, step)                                                          \
    {                                                                                                \
        const int bits = 8 * sizeof(L), mask = (1 << bits) - 1, most = (L)-1 < 0 ? mask / 2 : mask, least = most - mask; \
        unsigned all = 0;                                                                            \
        for (int at = 0; at < 32; at += bits) {                                                      \
            int a = (L)(x >> at), b = (L)(y >> at), c = (L)(z >> at);                                \
            all += step;                                                                             \
        }                                                                                            \
        return all;                                                                                  \
    }
#define __CUHIP_IN_PLACE(result) (unsigned)((result) & mask) << at
#define __CUHIP_LANES_1(name, L, result) __CUHIP_INLINE unsigned name(unsigned x) __CUHIP_EACH_LANE(L, x, 0, 0, __CUHIP_IN_PLACE(result))
#define __CUHIP_LANES_2(name, L, result)                                                             \
    __CUHIP_INLINE unsigned name(unsigned x, unsigned y) __CUHIP_EACH_LANE(L, x, y, 0, __CUHIP_IN_PLACE(result))
#define __CUHIP_LANES_3(name, L, result)                                                             \
    __CUHIP_INLINE unsigned name(unsigned x, unsigned y, unsigned z) __CUHIP_EACH_LANE(L, x, y, z, __CUHIP_IN_PLACE(result))
#define __CUHIP_LANE_TEST(name, L, relation) __CUHIP_LANES_2(__vset##name, L, a relation b) __CUHIP_LANES_2(__vcmp##name, L, -(a relation b))
#define __CUHIP_EITHER_SIGN(sign, count, L)                                                          \
    __CUHIP_LANES_2(__vadd##sign##s##count, L, max(min(a + b, most), least))                         \
    __CUHIP_LANES_2(__vsub##sign##s##count, L, max(min(a - b, most), least))                         \
    __CUHIP_LANES_2(__vabsdiff##sign##count, L, abs(a - b))                                          \
    __CUHIP_LANES_2(__vavg##sign##count, L, (a + b + (a + b >= 0)) >> 1)                             \
    __CUHIP_LANES_2(__vmin##sign##count, L, min(a, b)) __CUHIP_LANES_2(__vmax##sign##count, L, max(a, b)) \
    __CUHIP_INLINE unsigned __vsad##sign##count(unsigned x, unsigned y) __CUHIP_EACH_LANE(L, x, y, 0, abs(a - b)) \
    __CUHIP_LANE_TEST(lt##sign##count, L, <) __CUHIP_LANE_TEST(le##sign##count, L, <=)               \
    __CUHIP_LANE_TEST(gt##sign##count, L, >) __CUHIP_LANE_TEST(ge##sign##count, L, >=)
#define __CUHIP_SIMD(count, L)                                                                       \
    __CUHIP_EITHER_SIGN(s, count, signed L) __CUHIP_EITHER_SIGN(u, count, unsigned L)                \
    __CUHIP_LANES_2(__vadd##count, L, a + b) __CUHIP_LANES_2(__vsub##count, L, a - b)                \
    __CUHIP_LANES_2(__vhaddu##count, unsigned L, (a + b) >> 1)                                       \
    __CUHIP_LANE_TEST(eq##count, L, ==) __CUHIP_LANE_TEST(ne##count, L, !=)                          \
    __CUHIP_LANES_1(__vabs##count, signed L, abs(a)) __CUHIP_LANES_1(__vabsss##count, signed L, min(abs(a), most)) \
    __CUHIP_LANES_1(__vneg##count, signed L, -a) __CUHIP_LANES_1(__vnegss##count, signed L, min(-a, most))
__CUHIP_SIMD(2, short) __CUHIP_SIMD(4, char)

#define __CUHIP_EXTREME_OF_WORDS(which, relation, T, type)                                           \
    __CUHIP_INLINE T __vi##which##3_##type(T a, T b, T c) { return which(which(a, b), c); }          \
    __CUHIP_INLINE T __viadd##which##_##type(T a, T b, T c) { return which((T)((unsigned)a + b), c); } \
    __CUHIP_INLINE T __vib##which##_##type(T a, T b, bool *is_first) { return *is_first = a relation b, which(a, b); }
#define __CUHIP_EXTREME_OF_HALVES(which, relation, L, type)                                          \
    __CUHIP_LANES_3(__vi##which##3_##type, L, which(which(a, b), c))                                 \
    __CUHIP_LANES_3(__viadd##which##_##type, L, which((int)(L)(a + b), c))                           \
    __CUHIP_INLINE unsigned __vib##which##_##type(unsigned a, unsigned b, bool *high, bool *low) {   \
        return *high = (L)(a >> 16) relation (L)(b >> 16), *low = (L)a relation (L)b, __vi##which##3_##type(a, b, b); \
    }
#define __CUHIP_NOT_NEGATIVE(which, T, type, floor)                                                  \
    __CUHIP_INLINE T __vi##which##3_##type##_relu(T a, T b, T c) { return floor(__vi##which##3_##type(a, b, c), 0); } \
    __CUHIP_INLINE T __vi##which##_##type##_relu(T a, T b) { return __vi##which##3_##type##_relu(a, b, b); } \
    __CUHIP_INLINE T __viadd##which##_##type##_relu(T a, T b, T c) { return floor(__viadd##which##_##type(a, b, c), 0); }
#define __CUHIP_EXTREME(which, relation)                                                             \
    __CUHIP_EXTREME_OF_WORDS(which, relation, int, s32) __CUHIP_EXTREME_OF_WORDS(which, relation, unsigned, u32) \
    __CUHIP_EXTREME_OF_HALVES(which, relation, short, s16x2) __CUHIP_EXTREME_OF_HALVES(which, relation, unsigned short, u16x2) \
    __CUHIP_NOT_NEGATIVE(which, int, s32, max) __CUHIP_NOT_NEGATIVE(which, unsigned, s16x2, __vmaxs2)
__CUHIP_EXTREME(min, <=) __CUHIP_EXTREME(max, >=)
