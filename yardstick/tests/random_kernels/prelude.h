// What every random kernel starts with. The same text is C for the GPU and for the host.

#define TYPE(name, type)                                       \
  typedef type name;                                           \
  typedef type name##x2 __attribute__((ext_vector_type(2)));   \
  typedef type name##x4 __attribute__((ext_vector_type(4)));
TYPE(i8, signed char) TYPE(i16, short) TYPE(i32, int) TYPE(i64, long)
TYPE(u8, unsigned char) TYPE(u16, unsigned short) TYPE(u32, unsigned) TYPE(u64, unsigned long)
TYPE(f16, _Float16) TYPE(f32, float) TYPE(f64, double)
typedef __int128 i128;
typedef unsigned __int128 u128;

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))

// A NaN's sign and payload differ between machines, so only one NaN gets in or out.
#define FLOAT_BITS(F, U, nan)                                                       \
  INLINE U F##_bits(F x) { return x != x ? nan : (union { F f; U u; }){x}.u; }      \
  INLINE F F##_from(U bits) {                                                       \
    F x = (union { U u; F f; }){bits}.f;                                            \
    return x != x ? (F)__builtin_nanf("") : x;                                      \
  }
FLOAT_BITS(f16, u16, 0x7e00)
FLOAT_BITS(f32, u32, 0x7fc00000)
FLOAT_BITS(f64, u64, 0x7ff8000000000000)

// Each kernel defines the WIDTH and HEIGHT of its workgroups, of which it has two by two.
#define ITEMS (4 * WIDTH * HEIGHT)
#define ID (y * 2 * WIDTH + x)

// The output has a row for each of these, with a place for each work-item.
#define SEE(row, bits) out[row * ITEMS + ID] += (bits)
#define PUT(row, U, bits) ((GLOBAL U *)(out + row * ITEMS))[ID] = (bits)
// An element of `a` at any byte.
#define PEEK(U, index, skew) \
  ((GLOBAL const struct __attribute__((packed)) { U bits; } *)((GLOBAL const u8 *)a + skew))[index].bits

#define PARAMETERS GLOBAL const u32 *a, GLOBAL const u32 *b, GLOBAL u64 *out, u32 n
#define KERNEL_BODY(name) INLINE void name##_item(PARAMETERS, u32 group, u32 x, u32 y)

#ifdef __AMDGCN__

#define GLOBAL __attribute__((address_space(1)))
#define GROUP(axis) __builtin_amdgcn_workgroup_id_##axis()
#define LOCAL(axis) __builtin_amdgcn_workitem_id_##axis()
#define KERNEL(name)                                                              \
  KERNEL_BODY(name);                                                              \
  __attribute__((amdgpu_kernel, visibility("protected"))) void name(PARAMETERS) { \
    u32 x = GROUP(x) * WIDTH + LOCAL(x), y = GROUP(y) * HEIGHT + LOCAL(y);        \
    name##_item(a, b, out, n, GROUP(x) + 2 * GROUP(y), x, y);                     \
  }                                                                               \
  KERNEL_BODY(name)
#define LDS_ARRAY(T, name, len)                                                               \
  static __attribute__((address_space(3), loader_uninitialized)) T all[HEIGHT][WIDTH][len];   \
  T *name = (T *)all[LOCAL(y)][LOCAL(x)]
#define HALF_FMA __builtin_fmaf16

#else

#define GLOBAL
#define KERNEL(name)                                                   \
  KERNEL_BODY(name);                                                   \
  void name(PARAMETERS, u32 columns, u32 rows) {                       \
    for (u32 y = 0; y < rows; y++)                                     \
      for (u32 x = 0; x < columns; x++)                                \
        name##_item(a, b, out, n, x / WIDTH + 2 * (y / HEIGHT), x, y); \
  }                                                                    \
  KERNEL_BODY(name)
#define LDS_ARRAY(T, name, len) T name[len]
// The host would compute in f32 and round twice.
#define HALF_FMA(x, y, z) ({ volatile f64 wide = __builtin_fma(x, y, z); (f16)wide; })

#endif
