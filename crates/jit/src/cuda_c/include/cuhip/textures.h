// Texture and surface objects.

// A texel of type T is fetched as four numbers of the type `Wide`.
template <class T, class = void> struct __cuhip_texel { typedef T Part; };
template <class T> struct __cuhip_texel<T, decltype(void(T::x))> { typedef decltype(T::x) Part; };
template <class T> __CUHIP_INLINE T __cuhip_narrowed(uint4 bits) {
    typedef typename __cuhip_texel<T>::Part Part;
    static_assert(sizeof(Part) <= 4 && sizeof(T) <= 4 * sizeof(Part), "a texture has up to four channels of up to 32 bits");
    Part parts[4];
    for (int at = 0; at < 4; at++) __builtin_memcpy(parts + at, &bits.x + at, sizeof(Part));
    T texel;
    __builtin_memcpy(&texel, parts, sizeof(T));
    return texel;
}

#define __CUHIP_LIST(...) __VA_ARGS__
#define __CUHIP_SAMPLE(opcode, type, coordinates, rest, ...)                                         \
    __asm__ volatile(opcode ".v4." type coordinates " {%0, %1, %2, %3}, [%4, " rest ";"              \
        : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w) : "l"(texture), __VA_ARGS__)
#define __CUHIP_SAMPLE_AS_T(opcode, ...)                                                             \
    if (__is_floating_point(typename __cuhip_texel<T>::Part)) __CUHIP_SAMPLE(opcode, "f32", __VA_ARGS__); \
    else if (__is_signed(typename __cuhip_texel<T>::Part)) __CUHIP_SAMPLE(opcode, "s32", __VA_ARGS__); \
    else __CUHIP_SAMPLE(opcode, "u32", __VA_ARGS__)
#define __CUHIP_TEXTURE(name, PARAMETERS, ARGUMENTS, ...)                                            \
    template <class T> __CUHIP_INLINE T name(cudaTextureObject_t texture, __CUHIP_LIST PARAMETERS) { \
        uint4 bits;                                                                                  \
        __CUHIP_SAMPLE_AS_T(__VA_ARGS__);                                                            \
        return __cuhip_narrowed<T>(bits);                                                            \
    }                                                                                                \
    template <class T> __CUHIP_INLINE void name(T *texel, cudaTextureObject_t texture, __CUHIP_LIST PARAMETERS) { \
        *texel = name<T>(texture, __CUHIP_LIST ARGUMENTS);                                           \
    }
// The operands of the place start at %5. Those of the level or the gradients come by name.
#define __CUHIP_GEOMETRY(name, geometry, PARAMETERS, ARGUMENTS, place, Slope, slopes, SLOPES, ...)   \
    __CUHIP_TEXTURE(name, PARAMETERS, ARGUMENTS, "tex." geometry, ".f32", place "]", __VA_ARGS__)    \
    __CUHIP_TEXTURE(name##Lod, (__CUHIP_LIST PARAMETERS, float level), (__CUHIP_LIST ARGUMENTS, level), \
        "tex.level." geometry, ".f32", place "], %[level]", __VA_ARGS__, [level] "f"(level))         \
    __CUHIP_TEXTURE(name##Grad, (__CUHIP_LIST PARAMETERS, Slope dx, Slope dy), (__CUHIP_LIST ARGUMENTS, dx, dy), \
        "tex.grad." geometry, ".f32", place "], " slopes, __VA_ARGS__, __CUHIP_LIST SLOPES)
#define __CUHIP_SLOPES_1 float, "{%[a]}, {%[b]}", ([a] "f"(dx), [b] "f"(dy))
#define __CUHIP_SLOPES_2 float2, "{%[a], %[b]}, {%[c], %[d]}", ([a] "f"(dx.x), [b] "f"(dx.y), [c] "f"(dy.x), [d] "f"(dy.y))
#define __CUHIP_SLOPES_3 float4, "{%[a], %[b], %[c], %[c]}, {%[d], %[e], %[f], %[f]}",               \
    ([a] "f"(dx.x), [b] "f"(dx.y), [c] "f"(dx.z), [d] "f"(dy.x), [e] "f"(dy.y), [f] "f"(dy.z))
#define __CUHIP_SAMPLED(...) __CUHIP_GEOMETRY(__VA_ARGS__)
__CUHIP_TEXTURE(tex1Dfetch, (int x), (x), "tex.1d", ".s32", "{%5}]", "r"(x))
__CUHIP_SAMPLED(tex1D, "1d", (float x), (x), "{%5}", __CUHIP_SLOPES_1, "f"(x))
__CUHIP_SAMPLED(tex2D, "2d", (float x, float y), (x, y), "{%5, %6}", __CUHIP_SLOPES_2, "f"(x), "f"(y))
__CUHIP_SAMPLED(tex3D, "3d", (float x, float y, float z), (x, y, z), "{%5, %6, %7, %7}", __CUHIP_SLOPES_3, "f"(x), "f"(y), "f"(z))
__CUHIP_SAMPLED(tex1DLayered, "a1d", (float x, int layer), (x, layer), "{%5, %6}", __CUHIP_SLOPES_1, "r"(layer), "f"(x))
__CUHIP_SAMPLED(tex2DLayered, "a2d", (float x, float y, int layer), (x, y, layer), "{%5, %6, %7, %7}", __CUHIP_SLOPES_2,
    "r"(layer), "f"(x), "f"(y))
__CUHIP_SAMPLED(texCubemap, "cube", (float x, float y, float z), (x, y, z), "{%5, %6, %7, %7}", __CUHIP_SLOPES_3, "f"(x), "f"(y), "f"(z))
__CUHIP_SAMPLED(texCubemapLayered, "acube", (float x, float y, float z, int layer), (x, y, z, layer), "{%5, %6, %7, %8}",
    __CUHIP_SLOPES_3, "r"(layer), "f"(x), "f"(y), "f"(z))

#define __CUHIP_GATHER(channel) { __CUHIP_SAMPLE_AS_T("tld4." channel ".2d", ".f32", "{%5, %6}]", "f"(x), "f"(y)); }
template <class T> __CUHIP_INLINE T tex2Dgather(cudaTextureObject_t texture, float x, float y, int channel = 0) {
    uint4 bits;
    if (channel == 0) __CUHIP_GATHER("r") else if (channel == 1) __CUHIP_GATHER("g")
    else if (channel == 2) __CUHIP_GATHER("b") else __CUHIP_GATHER("a")
    return __cuhip_narrowed<T>(bits);
}
template <class T> __CUHIP_INLINE void tex2Dgather(T *texel, cudaTextureObject_t texture, float x, float y, int channel = 0) {
    *texel = tex2Dgather<T>(texture, x, y, channel);
}

// A surface moves bytes, so only the size of T matters. `ACCESS` gets the type, the registers and the statement's end.
#define __CUHIP_BY_SIZE(ACCESS, mode, ...)                                                           \
    if (sizeof(T) <= 2) ACCESS(".b%[bits]" mode, "{%0}", ("h"), (bits.half), __VA_ARGS__);           \
    else if (sizeof(T) == 4) ACCESS(".b32" mode, "{%0}", ("r"), (bits.words.x), __VA_ARGS__);        \
    else if (sizeof(T) == 8) ACCESS(".b64" mode, "{%0}", ("l"), (bits.pair.x), __VA_ARGS__);         \
    else ACCESS(".v2.b64" mode, "{%0, %1}", ("l"), (bits.pair.x), __VA_ARGS__)
#define __CUHIP_BY_MODE(ACCESS, ...)                                                                 \
    static_assert(sizeof(T) <= 16 && !(sizeof(T) & (sizeof(T) - 1)), "a surface's element has 1, 2, 4, 8 or 16 bytes"); \
    if (mode == cudaBoundaryModeZero) { __CUHIP_BY_SIZE(ACCESS, ".zero", __VA_ARGS__); }             \
    else if (mode == cudaBoundaryModeClamp) { __CUHIP_BY_SIZE(ACCESS, ".clamp", __VA_ARGS__); }      \
    else { __CUHIP_BY_SIZE(ACCESS, ".trap", __VA_ARGS__); }
#define __CUHIP_SURFACE_READ(type, registers, constraint, first, geometry, place, ...)               \
    __asm__ volatile("suld.b." geometry type " " registers ", [%2, " place "];"                      \
        : "=" __CUHIP_LIST constraint first, "=l"(bits.pair.y) : "l"(surface), __VA_ARGS__, [bits] "n"(8 * sizeof(T)) : "memory")
#define __CUHIP_SURFACE_WRITE(type, registers, constraint, first, geometry, place, ...)              \
    __asm__ volatile("sust.b." geometry type " [%2, " place "], " registers ";"                      \
        :: __CUHIP_LIST constraint first, "l"(bits.pair.y), "l"(surface), __VA_ARGS__, [bits] "n"(8 * sizeof(T)) : "memory")
union __cuhip_element { ulonglong2 pair; uint4 words; unsigned short half; };
#define __CUHIP_MODE cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap
#define __CUHIP_SURFACE(name, PARAMETERS, ARGUMENTS, ...)                                            \
    template <class T> __CUHIP_INLINE void name##read(T *value, cudaSurfaceObject_t surface, __CUHIP_LIST PARAMETERS, __CUHIP_MODE) { \
        __cuhip_element bits;                                                                        \
        __CUHIP_BY_MODE(__CUHIP_SURFACE_READ, __VA_ARGS__)                                           \
        __builtin_memcpy(value, &bits, sizeof(T));                                                   \
    }                                                                                                \
    template <class T> __CUHIP_INLINE T name##read(cudaSurfaceObject_t surface, __CUHIP_LIST PARAMETERS, __CUHIP_MODE) { \
        T value;                                                                                     \
        return name##read(&value, surface, __CUHIP_LIST ARGUMENTS, mode), value;                     \
    }                                                                                                \
    template <class T> __CUHIP_INLINE void name##write(T value, cudaSurfaceObject_t surface, __CUHIP_LIST PARAMETERS, __CUHIP_MODE) { \
        __cuhip_element bits = {};                                                                   \
        __builtin_memcpy(&bits, &value, sizeof(T));                                                  \
        __CUHIP_BY_MODE(__CUHIP_SURFACE_WRITE, __VA_ARGS__)                                          \
    }
__CUHIP_SURFACE(surf1D, (int x), (x), "1d", "{%3}", "r"(x))
__CUHIP_SURFACE(surf2D, (int x, int y), (x, y), "2d", "{%3, %4}", "r"(x), "r"(y))
__CUHIP_SURFACE(surf3D, (int x, int y, int z), (x, y, z), "3d", "{%3, %4, %5, %5}", "r"(x), "r"(y), "r"(z))
__CUHIP_SURFACE(surf1DLayered, (int x, int layer), (x, layer), "a1d", "{%3, %4}", "r"(layer), "r"(x))
#define __CUHIP_LAYERS(name) __CUHIP_SURFACE(name, (int x, int y, int layer), (x, y, layer), "a2d", "{%3, %4, %5, %5}", "r"(layer), "r"(x), "r"(y))
__CUHIP_LAYERS(surf2DLayered) __CUHIP_LAYERS(surfCubemap) __CUHIP_LAYERS(surfCubemapLayered)
