// The macros of <nv/target>, which NVRTC has built in. A condition expands to 0 or 1.

#define NV_IS_DEVICE 1
#define NV_IS_HOST 0
#define NV_ANY_TARGET 1
#define NV_NO_TARGET 0

// A block may come in parentheses.
#define __CUHIP_OPENED(...) __CUHIP_OPENED __VA_ARGS__
#define __CUHIP_GONE__CUHIP_OPENED
#define __CUHIP_REMOVE(...) __CUHIP_GONE##__VA_ARGS__
#define __CUHIP_BLOCK(...) { __CUHIP_REMOVE(__VA_ARGS__) }
#define __CUHIP_WHEN_1(block, ...) __CUHIP_BLOCK(__CUHIP_OPENED block)
#define __CUHIP_WHEN_0(block, other, ...) __CUHIP_BLOCK(__CUHIP_OPENED other)
#define __CUHIP_WHEN(condition, ...) __CUHIP_WHEN_##condition(__VA_ARGS__, , )
#define NV_IF_TARGET(condition, ...) __CUHIP_WHEN(condition, __VA_ARGS__)
#define NV_IF_ELSE_TARGET(condition, ...) __CUHIP_WHEN(condition, __VA_ARGS__)
#define __CUHIP_FIRST_OF(a, A, b, B, c, C, d, D, e, E, f, F, ...)                                    \
    NV_IF_TARGET(a, A, (NV_IF_TARGET(b, B, (NV_IF_TARGET(c, C, (NV_IF_TARGET(d, D, (NV_IF_TARGET(e, E, (NV_IF_TARGET(f, F)))))))))))
#define NV_DISPATCH_TARGET(...) __CUHIP_FIRST_OF(__VA_ARGS__, 0, , 0, , 0, , 0, , 0, , 0, )
