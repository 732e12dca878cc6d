// cuda-rewrite header: the tensor-core main loop that generated kernels share. Do not edit it.
// It uses wgmma on sm_90a, mma.sync from sm_80, and plain arithmetic before that.
// clang-format off
#if !defined(CUDA_REWRITE_MMA_CUH) && defined(__CUDACC__)
#define CUDA_REWRITE_MMA_CUH

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define CUDA_REWRITE_MMA_LEVEL 2
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define CUDA_REWRITE_MMA_LEVEL 1
#else
#define CUDA_REWRITE_MMA_LEVEL 0
#endif
#define CUDA_REWRITE_MEMBER __device__ __forceinline__
#define CUDA_REWRITE_INLINE static CUDA_REWRITE_MEMBER

namespace cuda_rewrite {

enum Format { kHalf, kBfloat16, kTf32, kInt8, kUint8 };

// The way in which an operand is contiguous, and whether it can be copied 16 bytes at a time.
enum Layout { kAlongDepth, kAlongIndex, kCopiedAlongDepth, kCopiedAlongIndex };

// A block's outputs: 64 x 64, 128 x 128 or 128 x 256. It has two threads for each row.
template <int kWidth> struct Tile {
  static constexpr int kRows = kWidth > 64 ? 128 : 64;
  static constexpr int kThreads = 2 * kRows;
  // Each warp holds this many chunks of 16 x 64 outputs.
  static constexpr int kChunks = kWidth / 64;
  static constexpr int kStages = kWidth > 128 ? 4 : 3;
  // A stage has a line of 128 bytes for each row and each column. A launch needs 1,024 more, to align them.
  static constexpr int kStageBytes = (kRows + kWidth) * 128;
};

// Lets the kernel have that much shared memory, if the GPU does.
template <class Kernel> inline bool reserve(Kernel *kernel, int bytes) {
  int device = 0, most = 0;
  return cudaGetDevice(&device) == cudaSuccess &&
         cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device) == cudaSuccess &&
         bytes <= most &&
         cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes) == cudaSuccess;
}

namespace detail {

template <int kValue> struct Tag {};
template <bool kIsInteger> struct Sum { typedef float type; };
template <> struct Sum<true> { typedef int type; };
template <int kBytes> struct Raw { typedef float type, stored; };
template <> struct Raw<2> { typedef unsigned short type, stored; };
template <> struct Raw<1> { typedef int type; typedef unsigned char stored; };

CUDA_REWRITE_INLINE int atMost(int value, int limit) { return value < limit ? value : limit; }

// Permuting the 16-byte pieces of each line keeps all accesses free of bank conflicts.
CUDA_REWRITE_INLINE int swizzled(int line, int piece) { return line * 128 + ((piece ^ (line & 7)) << 4); }

template <Format kFormat> struct Element {
  static constexpr int kBytes = kFormat == kTf32 ? 4 : kFormat >= kInt8 ? 1 : 2;

  CUDA_REWRITE_INLINE unsigned bitsOf(int value) { return value & 0xff; }
  CUDA_REWRITE_INLINE unsigned bitsOf(float value) {
    const unsigned bits = __float_as_uint(value);
    unsigned short narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(value));
    // The hardware cuts off a TF32's last 13 bits, so adding half of that rounds it.
    return kFormat == kHalf ? narrow : kFormat == kBfloat16 ? bits >> 16
           : fabsf(value) < 3.4e38f ? bits + 0x1000 : bits;
  }
  template <class Short> CUDA_REWRITE_INLINE unsigned bitsOf(Short value) {
    return *reinterpret_cast<const unsigned short *>(&value);
  }
  template <class Value> CUDA_REWRITE_INLINE Value read(Value value) { return value; }
  template <class Stored> CUDA_REWRITE_INLINE typename Raw<kBytes>::type read(const Stored *address) {
    return *reinterpret_cast<const typename Raw<kBytes>::stored *>(address);
  }
  CUDA_REWRITE_INLINE typename Sum<kBytes == 1>::type valueAt(const char *address) {
    if (kBytes == 1)
      return kFormat == kInt8 ? *reinterpret_cast<const signed char *>(address)
                              : *reinterpret_cast<const unsigned char *>(address);
    if (kBytes == 4)
      return __uint_as_float(*reinterpret_cast<const unsigned *>(address) & 0xffffe000);
    const unsigned short bits = *reinterpret_cast<const unsigned short *>(address);
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
    return kFormat == kHalf ? wide : __uint_as_float(unsigned(bits) << 16);
  }
};

// One operand's part of a stage: kCount rows or columns, by 128 bytes along the sum. Past the end of
// the sum it holds zeros. Past the last row or column it holds what no output depends on.
template <Format kFormat, Layout kWanted, int kCount, int kThreads, class Source> struct Operand {
  typedef Element<kFormat> Item;
  static constexpr int kDepth = 128 / Item::kBytes, kPiece = 16 / Item::kBytes, kInWord = kPiece / 4;
  // Only 16-bit elements can be transposed on their way to the tensor cores.
  static constexpr Layout kLayout =
      CUDA_REWRITE_MMA_LEVEL == 0 || (kWanted == kCopiedAlongIndex && Item::kBytes != 2)
          ? Layout(kWanted & 1) : kWanted;
  // Then a line holds 64 rows or columns at one depth.
  static constexpr bool kIsTransposed = kLayout == kCopiedAlongIndex;
  // What each thread moves through its registers, where the operand cannot be copied.
  static constexpr int kWords = kLayout >= kCopiedAlongDepth ? 0 : kCount * 32 / kThreads;

  const Source &source;
  const int first, count, depth;
  typedef decltype(Item::read(source(0, 0))) Held;
  Held items[kWords + (kWords == 0)][kInWord];

  CUDA_REWRITE_MEMBER Operand(const Source &given, int firstIndex, int indexes, int terms)
      : source(given), first(firstIndex), count(indexes), depth(terms) {}

  CUDA_REWRITE_INLINE void copyPiece(char *to, const void *from, int elements) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(unsigned(__cvta_generic_to_shared(to))), "l"(__cvta_generic_to_global(from)),
                    "r"(elements * Item::kBytes) : "memory");
  }

  template <bool kIsFull> CUDA_REWRITE_MEMBER void copy(Tag<kCopiedAlongDepth>, char *stage, int start) {
    const int piece = threadIdx.x % 8, at = start + piece * kPiece;
    const bool isInside = kIsFull || at < depth;
#pragma unroll
    for (int pass = 0; pass < kCount * 8 / kThreads; ++pass) {
      const int line = threadIdx.x / 8 + pass * (kThreads / 8);
      copyPiece(stage + swizzled(line, piece), source(atMost(first + line, count - 1), isInside ? at : 0),
                kIsFull ? int(kPiece) : isInside ? atMost(depth - at, kPiece) : 0);
    }
  }

  template <bool kIsFull> CUDA_REWRITE_MEMBER void copy(Tag<kCopiedAlongIndex>, char *stage, int start) {
    const int piece = threadIdx.x % (kCount / 8);
    const int index = kIsFull || first + piece * 8 < count ? first + piece * 8 : first;
#pragma unroll
    for (int pass = 0; pass < kCount * 8 / kThreads; ++pass) {
      const int line = threadIdx.x / (kCount / 8) + pass * (kThreads * 8 / kCount);
      const bool isInside = kIsFull || start + line < depth;
      copyPiece(stage + swizzled(piece / 8 * 64 + line, piece % 8), source(index, isInside ? start + line : 0),
                kIsFull ? 8 : isInside ? atMost(count - index, 8) : 0);
    }
  }

  template <bool kIsFull, int kOther> CUDA_REWRITE_MEMBER void copy(Tag<kOther>, char *, int) {}

  // Starts a step's asynchronous copies.
  CUDA_REWRITE_MEMBER void copy(char *stage, int step) {
    if ((step + 1) * kDepth <= depth && (!kIsTransposed || first + kCount <= count))
      copy<true>(Tag<kLayout>(), stage, step * kDepth);
    else if (step * kDepth < depth)
      copy<false>(Tag<kLayout>(), stage, step * kDepth);
  }

  // The line of a thread's word, and its place there. Lanes follow the contiguous dimension.
  CUDA_REWRITE_INLINE int lineOf(int word) {
    return kLayout == kAlongDepth ? threadIdx.x / 32 + word * (kThreads / 32) : threadIdx.x % 32 + word / 4 % (kCount / 32) * 32;
  }
  CUDA_REWRITE_INLINE int placeOf(int word) {
    return kLayout == kAlongDepth ? threadIdx.x % 32 : (threadIdx.x / 32 + word / (kCount / 8) * (kThreads / 32)) * 4 + word % 4;
  }
  CUDA_REWRITE_INLINE unsigned *addressOf(char *stage, int word) {
    return reinterpret_cast<unsigned *>(stage + swizzled(lineOf(word), placeOf(word) / 4)) + placeOf(word) % 4;
  }
  CUDA_REWRITE_MEMBER Held itemAt(int step, int word, int item) const {
    return Item::read(source(atMost(first + lineOf(word), count - 1), step * kDepth + placeOf(word) * kInWord + item));
  }

  // Loads a whole step's elements into registers.
  CUDA_REWRITE_MEMBER void fetch(int step) {
    // Otherwise an earlier step's would keep their registers.
#pragma unroll
    for (int each = 0; each < kWords * kInWord; ++each)
      items[each / kInWord][each % kInWord] = Held();
    if ((step + 1) * kDepth <= depth)
#pragma unroll
      for (int each = 0; each < kWords * kInWord; ++each)
        items[each / kInWord][each % kInWord] = itemAt(step, each / kInWord, each % kInWord);
  }

  // Stores them, or loads and stores those of a last, shorter step.
  CUDA_REWRITE_MEMBER void deposit(char *stage, int step) {
    if ((step + 1) * kDepth <= depth) {
#pragma unroll
      for (int word = 0; word < kWords; word += 4) {
        unsigned bits[4] = {};
#pragma unroll
        for (int each = 0; each < 4 * kInWord; ++each)
          bits[each / kInWord] |= Item::bitsOf(items[word + each / kInWord][each % kInWord]) << (8 * Item::kBytes * (each % kInWord));
        if (kLayout == kAlongIndex)
          *reinterpret_cast<uint4 *>(addressOf(stage, word)) = make_uint4(bits[0], bits[1], bits[2], bits[3]);
        else
#pragma unroll
          for (int each = 0; each < 4; ++each)
            *addressOf(stage, word + each) = bits[each];
      }
    } else if (step * kDepth < depth) {
#pragma unroll 1
      for (int word = 0; word < kWords; ++word) {
        unsigned bits = 0;
#pragma unroll
        for (int item = 0; item < kInWord; ++item)
          if (step * kDepth + placeOf(word) * kInWord + item < depth)
            bits |= Item::bitsOf(itemAt(step, word, item)) << (8 * Item::kBytes * item);
        *addressOf(stage, word) = bits;
      }
    }
  }

  // With kPrefetches, the step was fetched already, and the next one's loads stay in flight.
  template <bool kPrefetches> CUDA_REWRITE_MEMBER void load(char *stage, int step) {
    if (!kPrefetches)
      fetch(step);
    deposit(stage, step);
    if (kPrefetches)
      fetch(step + 1);
  }

  // 16 rows or columns by a quarter of the stage's depth, as mma.sync takes them.
  CUDA_REWRITE_INLINE void fragment(unsigned (&words)[4], const char *stage, int index, int quarter) {
    const int lane = threadIdx.x % 32;
    const unsigned base = unsigned(__cvta_generic_to_shared(stage));
    if (kIsTransposed)
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(base + swizzled(index / 64 * 64 + quarter * 16 + lane / 16 * 8 + lane % 8, index % 64 / 8 + lane / 8 % 2)) : "memory");
    else
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(base + swizzled(index + lane % 16, quarter * 2 + lane / 16)) : "memory");
  }

  // The same from `index` on, as wgmma takes them: the address, two strides and the 128-byte swizzle.
  CUDA_REWRITE_INLINE unsigned long long descriptor(const char *stage, int index, int quarter) {
    const unsigned address = unsigned(__cvta_generic_to_shared(stage)) + index * 128 + quarter * (kIsTransposed ? 2048 : 32);
    return (address & 0x3ffff) >> 4 | (kIsTransposed ? 512ull : 1ull) << 16 | 64ull << 32 | 1ull << 62;
  }
};

#define CUDA_REWRITE_4(kind, at) kind(sums[at]), kind(sums[at + 1]), kind(sums[at + 2]), kind(sums[at + 3])
#define CUDA_REWRITE_16(kind, at) CUDA_REWRITE_4(kind, at), CUDA_REWRITE_4(kind, at + 4), CUDA_REWRITE_4(kind, at + 8), CUDA_REWRITE_4(kind, at + 12)
#define CUDA_REWRITE_32(kind, at) CUDA_REWRITE_16(kind, at), CUDA_REWRITE_16(kind, at + 16)
#define CUDA_REWRITE_64(kind, at) CUDA_REWRITE_32(kind, at), CUDA_REWRITE_32(kind, at + 32)
#define CUDA_REWRITE_TEN(tens) ",%" #tens "0,%" #tens "1,%" #tens "2,%" #tens "3,%" #tens "4,%" #tens "5,%" #tens "6,%" #tens "7,%" #tens "8,%" #tens "9"
#define CUDA_REWRITE_THIRTY "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9" CUDA_REWRITE_TEN(1) CUDA_REWRITE_TEN(2)
#define CUDA_REWRITE_SIXTY CUDA_REWRITE_THIRTY CUDA_REWRITE_TEN(3) CUDA_REWRITE_TEN(4) CUDA_REWRITE_TEN(5)
#define CUDA_REWRITE_WGMMA(count, shape, operands, tail, ...)                                        \
  template <int kFlipsLeft, int kFlipsRight, class Value>                                            \
  CUDA_REWRITE_INLINE void group(Value (&sums)[count], unsigned long long left, unsigned long long right) { \
    asm volatile("wgmma.mma_async.sync.aligned." shape " " operands ", 1" tail ";"                   \
                 : __VA_ARGS__ : "l"(left), "l"(right), "n"(kFlipsLeft), "n"(kFlipsRight));          \
  }
#define CUDA_REWRITE_FLIPS(left, right) ", 1, 1, %" #left ", %" #right
#define CUDA_REWRITE_SIGNS(left, right) ", 1, 1"
#define CUDA_REWRITE_NOTHING(left, right) ""
#define CUDA_REWRITE_PRODUCT(leftFormat, rightFormat, depth, types, sum, kind, tail)                 \
  template <> struct Product<leftFormat, rightFormat> {                                              \
    template <class Value>                                                                           \
    CUDA_REWRITE_INLINE void warp(Value *sums, const unsigned (&left)[4], unsigned low, unsigned high) { \
      asm volatile("mma.sync.aligned.m16n8" depth ".row.col" types sum                               \
                   " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                \
                   : CUDA_REWRITE_4(kind, 0)                                                         \
                   : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(low), "r"(high));   \
    }                                                                                                \
    CUDA_REWRITE_WGMMA(32, "m64n64" depth types, CUDA_REWRITE_THIRTY ",%30,%31}, %32, %33",          \
                       tail(34, 35), CUDA_REWRITE_32(kind, 0))                                       \
    CUDA_REWRITE_WGMMA(64, "m64n128" depth types, CUDA_REWRITE_SIXTY ",%60,%61,%62,%63}, %64, %65",  \
                       tail(66, 67), CUDA_REWRITE_64(kind, 0))                                       \
    CUDA_REWRITE_WGMMA(128, "m64n256" depth types,                                                   \
                       CUDA_REWRITE_SIXTY CUDA_REWRITE_TEN(6) CUDA_REWRITE_TEN(7) CUDA_REWRITE_TEN(8) \
                       CUDA_REWRITE_TEN(9) CUDA_REWRITE_TEN(10) CUDA_REWRITE_TEN(11)                 \
                       ",%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129",                      \
                       tail(130, 131), CUDA_REWRITE_64(kind, 0), CUDA_REWRITE_64(kind, 64))          \
  };

// The instructions for a warp, and for a group of four.
template <Format kLeft, Format kRight> struct Product;
CUDA_REWRITE_PRODUCT(kHalf, kHalf, "k16", ".f32.f16.f16", ".f32", "+f", CUDA_REWRITE_FLIPS)
CUDA_REWRITE_PRODUCT(kBfloat16, kBfloat16, "k16", ".f32.bf16.bf16", ".f32", "+f", CUDA_REWRITE_FLIPS)
CUDA_REWRITE_PRODUCT(kTf32, kTf32, "k8", ".f32.tf32.tf32", ".f32", "+f", CUDA_REWRITE_SIGNS)
CUDA_REWRITE_PRODUCT(kInt8, kInt8, "k32", ".s32.s8.s8", ".s32", "+r", CUDA_REWRITE_NOTHING)
CUDA_REWRITE_PRODUCT(kInt8, kUint8, "k32", ".s32.s8.u8", ".s32", "+r", CUDA_REWRITE_NOTHING)
CUDA_REWRITE_PRODUCT(kUint8, kInt8, "k32", ".s32.u8.s8", ".s32", "+r", CUDA_REWRITE_NOTHING)
CUDA_REWRITE_PRODUCT(kUint8, kUint8, "k32", ".s32.u8.u8", ".s32", "+r", CUDA_REWRITE_NOTHING)

// Keeps the compiler from moving a use of the register across the instructions around it.
CUDA_REWRITE_INLINE void pin(float &value) { asm volatile("" : "+f"(value) :: "memory"); }
CUDA_REWRITE_INLINE void pin(int &value) { asm volatile("" : "+r"(value) :: "memory"); }

CUDA_REWRITE_INLINE void commitCopies() {
#if CUDA_REWRITE_MMA_LEVEL > 0
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Afterwards the whole block sees all stages but the last kPending.
template <int kPending> CUDA_REWRITE_INLINE void awaitCopies() {
#if CUDA_REWRITE_MMA_LEVEL > 0
  asm volatile("cp.async.wait_group %0;" :: "n"(kPending) : "memory");
#endif
#if CUDA_REWRITE_MMA_LEVEL == 2
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  __syncthreads();
}

template <int kPending> CUDA_REWRITE_INLINE void awaitProducts() {
#if CUDA_REWRITE_MMA_LEVEL == 2
  asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(kPending) : "memory");
#endif
}

} // namespace detail

// Calls finish(row, column, sum) for this block's tile of outputs, with the sum over all `at` below
// `depth` of left(row, at) * right(column, at). Those two give an element's address, or its value.
// All three sizes must be positive. The tiles are numbered by blockIdx.x.
template <int kWidth, Format kLeftFormat, Layout kLeftLayout, Format kRightFormat, Layout kRightLayout,
          class LeftSource, class RightSource, class Finish>
CUDA_REWRITE_INLINE void multiply(int rows, int columns, int depth, const LeftSource &left,
                                  const RightSource &right, const Finish &finish) {
  using namespace detail;
  typedef Tile<kWidth> Shape;
  typedef Operand<kLeftFormat, kLeftLayout, Shape::kRows, Shape::kThreads, LeftSource> Left;
  typedef Operand<kRightFormat, kRightLayout, kWidth, Shape::kThreads, RightSource> Right;
  typedef typename Sum<Left::Item::kBytes == 1>::type Value;
  constexpr int kChunks = Shape::kChunks;
  constexpr bool kUsesGroups = CUDA_REWRITE_MMA_LEVEL == 2;
  // With a stage to spare, one step's wgmma may still run while the next is issued.
  constexpr int kRunning = kUsesGroups && Shape::kStages > 3, kAhead = Shape::kStages - 1 - kRunning;
  // Both need registers, which only some shapes have left.
  constexpr bool kPrefetches = Left::Item::kBytes == 4 && Left::kWords + Right::kWords <= kWidth / 8;
  constexpr bool kOverlaps = CUDA_REWRITE_MMA_LEVEL == 1 && kWidth != 128 && Left::kWords + Right::kWords == 0;
  // Declaring this alignment would round up the shared memory of every kernel in the file.
  extern __shared__ char cudaRewriteShared[];
  char *const stages = cudaRewriteShared + (0 - unsigned(__cvta_generic_to_shared(cudaRewriteShared))) % 1024;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;

  // Blocks that run together cover a band of 16 tiles' rows, so that they share operands in L2.
  const int across = (columns + kWidth - 1) / kWidth, band = blockIdx.x / (16 * across);
  const int height = atMost((rows + Shape::kRows - 1) / Shape::kRows - band * 16, 16);
  const int inBand = blockIdx.x % (16 * across);
  const int firstRow = (band * 16 + inBand % height) * Shape::kRows, firstColumn = inBand / height * kWidth;
  // A warp's chunks lie side by side for wgmma, and one below the other for mma.sync.
  const int ownRow = kUsesGroups ? warp * 16 : warp / kChunks * kChunks * 16;
  const int ownColumn = kUsesGroups ? 0 : warp % kChunks * 64;

  Left lefts(left, firstRow, rows, depth);
  Right rights(right, firstColumn, columns, depth);
  const auto leftStage = [&](int step) { return stages + unsigned(step) % Shape::kStages * Shape::kStageBytes; };
  const auto rightStage = [&](int step) { return leftStage(step) + Shape::kRows * 128; };
  const auto copy = [&](int step) {
    lefts.copy(leftStage(step), step);
    rights.copy(rightStage(step), step);
  };
  const auto load = [&](int step) {
    lefts.template load<kPrefetches>(leftStage(step), step);
    rights.template load<kPrefetches>(rightStage(step), step);
    commitCopies();
  };
  if (kPrefetches) {
    lefts.fetch(0);
    rights.fetch(0);
  }
#pragma unroll 1
  for (int step = 0; step < kAhead; ++step) {
    copy(step);
    load(step);
  }

  Value sums[kChunks * 32];
#pragma unroll
  for (int each = 0; each < kChunks * 32; ++each)
    pin(sums[each] = 0);
#if CUDA_REWRITE_MMA_LEVEL == 1
  unsigned ofLeft[2][kChunks][4], ofRight[2][4][4];
  const auto readFragments = [&](int step, int quarter) {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk)
      Left::fragment(ofLeft[quarter % 2][chunk], leftStage(step), ownRow + chunk * 16, quarter);
#pragma unroll
    for (int part = 0; part < 4; ++part)
      Right::fragment(ofRight[quarter % 2][part], rightStage(step), ownColumn + part * 16, quarter);
  };
  if (kOverlaps) {
    awaitCopies<kAhead - 1>();
    readFragments(0, 0);
  }
#endif
  int step = 0;
#pragma unroll 1
  do {
    if (!kOverlaps) {
      awaitCopies<kAhead - 1>();
      copy(step + kAhead);
    }
#if CUDA_REWRITE_MMA_LEVEL == 2
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter)
      Product<kLeftFormat, kRightFormat>::template group<Left::kIsTransposed, Right::kIsTransposed>(
          sums, Left::descriptor(leftStage(step), warp / 4 * 64, quarter), Right::descriptor(rightStage(step), 0, quarter));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#endif
    if (!kOverlaps)
      load(step + kAhead);
    awaitProducts<kRunning>();
#if CUDA_REWRITE_MMA_LEVEL == 1
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      // With kOverlaps, fragments are read a quarter ahead, and the copies are spread over the step.
      if (kOverlaps && quarter == 3) {
        commitCopies();
        awaitCopies<kAhead - 1>();
      }
      if (quarter + kOverlaps < 4 || (step + 1) * Left::kDepth < depth)
        readFragments(step + (quarter + kOverlaps) / 4, (quarter + kOverlaps) % 4);
      if (kOverlaps && quarter == 0)
        lefts.copy(leftStage(step + kAhead), step + kAhead);
      if (kOverlaps && quarter == 1)
        rights.copy(rightStage(step + kAhead), step + kAhead);
#pragma unroll
      for (int each = 0; each < kChunks * 8; ++each)
        Product<kLeftFormat, kRightFormat>::warp(sums + each * 4, ofLeft[quarter % 2][each / 8],
            ofRight[quarter % 2][each % 8 / 2][each % 2], ofRight[quarter % 2][each % 8 / 2][each % 2 + 2]);
    }
#elif CUDA_REWRITE_MMA_LEVEL == 0
#pragma unroll 1
    for (int byte = 0; byte < 128; byte += Left::Item::kBytes)
#pragma unroll
      for (int each = 0; each < kChunks * 32; ++each)
        sums[each] += Left::Item::valueAt(leftStage(step) + swizzled(ownRow + each / 32 * 16 + each / 2 % 2 * 8 + lane / 4, byte / 16) + byte % 16) *
                      Right::Item::valueAt(rightStage(step) + swizzled(ownColumn + each % 32 / 4 * 8 + lane % 4 * 2 + each % 2, byte / 16) + byte % 16);
#endif
  } while (++step * Left::kDepth < depth);
  awaitProducts<0>();
#pragma unroll
  for (int each = 0; each < kChunks * 32; ++each)
    pin(sums[each]);
  awaitCopies<0>();

  // Each warp turns its sums over in shared memory, so that its lanes finish neighbouring columns.
  constexpr int kPitch = 72;
  Value *turned = reinterpret_cast<Value *>(stages) + warp * kChunks * 16 * kPitch;
#pragma unroll
  for (int each = 0; each < kChunks * 32; ++each)
    turned[(each / 32 * 16 + each / 2 % 2 * 8 + lane / 4) * kPitch + each % 32 / 4 * 8 + lane % 4 * 2 + each % 2] = sums[each];
  __syncwarp();
#pragma unroll 1
  for (int part = 0; part < 2 * kChunks; ++part) {
    const int row = firstRow + ownRow + (kUsesGroups ? 0 : part / 2 * 16);
    const int column = firstColumn + ownColumn + (kUsesGroups ? part : part % 2) * 32 + lane;
    const Value *own = turned + part / 2 * 16 * kPitch + part % 2 * 32 + lane;
    if (column < columns && row + 16 <= rows) {
#pragma unroll
      for (int down = 0; down < 16; ++down)
        finish(row + down, column, own[down * kPitch]);
    } else if (column < columns) {
#pragma unroll 1
      for (int down = 0; row + down < rows; ++down)
        finish(row + down, column, own[down * kPitch]);
    }
  }
}

} // namespace cuda_rewrite

#endif
// cuda-rewrite end
