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
// Earlier compilers cannot write a tensor map on the device, or take its strides in other units.
#if CUDA_REWRITE_MMA_LEVEL == 2 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1205
#define CUDA_REWRITE_HAS_MAPS 1
#else
#define CUDA_REWRITE_HAS_MAPS 0
#endif
#define CUDA_REWRITE_MEMBER __device__ __forceinline__
#define CUDA_REWRITE_INLINE static CUDA_REWRITE_MEMBER

namespace cuda_rewrite {

enum Format { kHalf, kBfloat16, kTf32, kInt8, kUint8 };

// The way in which an operand is contiguous; whether it can be copied 16 bytes at a time; and
// whether it is also a plain matrix, with one stride along its other dimension.
enum Layout { kAlongDepth, kAlongIndex, kCopiedAlongDepth, kCopiedAlongIndex, kStridedAlongDepth, kStridedAlongIndex };

// Lets the kernel have that much shared memory, if the GPU does.
template <class Kernel> inline bool reserve(Kernel *kernel, int bytes) {
  int device = 0, most = 0;
  return cudaGetDevice(&device) == cudaSuccess &&
         cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device) == cudaSuccess &&
         bytes <= most &&
         cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes) == cudaSuccess;
}

// How many blocks should share the widest tiles of each batch: the fewest that take no longer.
inline unsigned blocksFor(long long tiles, long long batches) {
  int device = 0, resident = 1;
  if (cudaGetDevice(&device) == cudaSuccess)
    cudaDeviceGetAttribute(&resident, cudaDevAttrMultiProcessorCount, device);
  long long best = 1, least = tiles * batches;
  for (long long blocks = 1; blocks <= tiles && blocks <= resident; ++blocks) {
    const long long rounds = (blocks * batches + resident - 1) / resident * ((tiles + blocks - 1) / blocks);
    if (rounds < least) {
      best = blocks;
      least = rounds;
    }
  }
  return unsigned(best);
}

namespace detail {

// A block's outputs: 64 x 64, 128 x 128, or 128 x 256 either way round.
template <int kWidth, bool kIsTall> struct Tile {
  static constexpr int kShortSide = kWidth > 64 ? 128 : 64;
  static constexpr int kRows = kIsTall ? kWidth : kShortSide, kColumns = kIsTall ? kShortSide : kWidth;
  // The warps that multiply, and the threads that load. Only in the widest tile are those others.
  static constexpr int kWarps = kShortSide / 16, kLoaders = kWidth > 128 ? 128 : kWarps * 32;
  static constexpr int kStages = kWidth > 128 ? 4 : 3;
  // A stage has a line of 128 bytes for each row and each column. A launch needs 1,024 more, to align them.
  static constexpr int kStageBytes = (kRows + kColumns) * 128;
};

template <int kValue> struct Tag {};
template <bool kIsInteger> struct Sum { typedef float type; };
template <> struct Sum<true> { typedef int type; };
template <int kBytes> struct Raw { typedef float type, stored; };
template <> struct Raw<2> { typedef unsigned short type, stored; };
template <> struct Raw<1> { typedef int type; typedef unsigned char stored; };

CUDA_REWRITE_INLINE int atMost(int value, int limit) { return value < limit ? value : limit; }
CUDA_REWRITE_INLINE unsigned sharedAddress(const void *place) { return unsigned(__cvta_generic_to_shared(place)); }

// Permuting the 16-byte pieces of each line keeps all accesses free of bank conflicts.
CUDA_REWRITE_INLINE int swizzled(int line, int piece) { return line * 128 + ((piece ^ (line & 7)) << 4); }

#define CUDA_REWRITE_LOAD_IF(Bits, kind, bytes, type)                                                \
  CUDA_REWRITE_MEMBER void loadIf(Bits &bits, int counts, size_t address, Tag<bytes>) {              \
    asm("{ .reg .pred counts; setp.ne.b32 counts, %1, 0; @counts ld.global." type " %0, [%2]; }"     \
        : kind(bits) : "r"(counts), "l"(address));                                                   \
  }
CUDA_REWRITE_LOAD_IF(unsigned short, "+h", 1, "u8")
CUDA_REWRITE_LOAD_IF(unsigned short, "+h", 2, "u16")
CUDA_REWRITE_LOAD_IF(float, "+f", 4, "f32")

// An mbarrier. Its phases are numbered from 0, and the one before the first is over.
struct Barrier {
  unsigned long long state;

  CUDA_REWRITE_MEMBER void expect(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(sharedAddress(this)), "r"(arrivals) : "memory");
  }
  CUDA_REWRITE_MEMBER void arrive() {
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" :: "r"(sharedAddress(this)) : "memory");
  }
  CUDA_REWRITE_MEMBER void arriveAfterCopies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(sharedAddress(this)) : "memory");
  }
  CUDA_REWRITE_MEMBER void await(unsigned phase) {
    unsigned isOver;
    do
      asm volatile("{ .reg .pred over; mbarrier."
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
                   "try_wait"
#else
                   "test_wait"
#endif
                   ".parity.shared.b64 over, [%1], %2; selp.b32 %0, 1, 0, over; }"
                   : "=r"(isOver) : "r"(sharedAddress(this)), "r"(phase % 2) : "memory");
    while (!isOver);
  }
};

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
  static constexpr bool kIsCopied =
      CUDA_REWRITE_MMA_LEVEL > 0 && kWanted >= kCopiedAlongDepth && (kWanted % 2 == 0 || Item::kBytes == 2);
  static constexpr bool kIsMapped = CUDA_REWRITE_HAS_MAPS && kIsCopied && kWanted >= kStridedAlongDepth;
  static constexpr Layout kLayout = Layout(kWanted % 2 + 2 * kIsCopied);
  // Then a line holds 64 rows or columns at one depth.
  static constexpr bool kIsTransposed = kLayout == kCopiedAlongIndex;
  // What each thread moves through its registers, where the operand cannot be copied.
  static constexpr int kWords = kIsCopied ? 0 : kCount * 32 / kThreads;

  const Source &source;
  const int count, depth;
  // The tile's first row or column.
  int first;
  typedef decltype(Item::read(source(0, 0))) Held;
  // Registers for a step's elements, or for one of kParts parts of them.
  template <int kParts> struct Batch {
    static constexpr int kSize = kWords / kParts;
    Held items[kSize + (kSize == 0)][kInWord];
  };

  CUDA_REWRITE_MEMBER Operand(const Source &given, int indexes, int terms) : source(given), count(indexes), depth(terms) {}

  CUDA_REWRITE_INLINE void copyPiece(char *to, const void *from, int elements) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(sharedAddress(to)), "l"(__cvta_generic_to_global(from)),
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

  // The matrix as a tensor map describes it: lines of neighbouring elements, `pitch` bytes apart.
  CUDA_REWRITE_MEMBER int lines() const { return kIsTransposed ? depth : count; }
  CUDA_REWRITE_MEMBER int lineLength() const { return kIsTransposed ? count : depth; }
  CUDA_REWRITE_MEMBER long long startOf(Tag<false>, int) const { return 0; }
  CUDA_REWRITE_MEMBER long long startOf(Tag<true>, int line) const {
    return __cvta_generic_to_global(kIsTransposed ? source(0, line) : source(line, 0));
  }
  CUDA_REWRITE_MEMBER long long startOf(int line) const { return startOf(Tag<kIsMapped>(), line); }
  CUDA_REWRITE_MEMBER long long pitch() const { return startOf(atMost(1, lines() - 1)) - startOf(0); }
  // Its lines may not overlap, run backwards or wrap around.
  CUDA_REWRITE_MEMBER bool fitsMap() const {
    return !kIsMapped || (pitch() >= 1ll * lineLength() * Item::kBytes && pitch() < 1ll << 32 &&
                          startOf(lines() - 1) == startOf(0) + (lines() - 1) * pitch());
  }

  // Fills in a map of zeros in shared memory.
  CUDA_REWRITE_MEMBER void describe(char *map) const {
#define CUDA_REWRITE_FIELD(name, bits, value) "tensormap.replace.tile." name ".shared::cta.b1024.b" #bits " [%0], " value ";"
    if (kIsMapped)
      asm volatile(CUDA_REWRITE_FIELD("global_address", 64, "%1") CUDA_REWRITE_FIELD("rank", 32, "1")
                   CUDA_REWRITE_FIELD("global_dim", 32, "0, %2") CUDA_REWRITE_FIELD("global_dim", 32, "1, %3")
                   CUDA_REWRITE_FIELD("global_stride", 64, "0, %4")
                   CUDA_REWRITE_FIELD("box_dim", 32, "0, %5") CUDA_REWRITE_FIELD("box_dim", 32, "1, %6")
                   CUDA_REWRITE_FIELD("element_stride", 32, "0, 1") CUDA_REWRITE_FIELD("element_stride", 32, "1, 1")
                   CUDA_REWRITE_FIELD("elemtype", 32, "%7") CUDA_REWRITE_FIELD("swizzle_mode", 32, "3")
                   :: "r"(sharedAddress(map)), "l"(startOf(0)), "r"(lineLength()), "r"(lines()), "l"(pitch()),
                      "n"(kDepth), "n"(kIsTransposed ? 64 : kCount), "n"(Item::kBytes / 2) : "memory");
  }

  // What `copy` does, by one thread through that map. The barrier waits for the bytes.
  CUDA_REWRITE_MEMBER void request(char *stage, int step, const char *map, Barrier &full) const {
    if (kIsMapped) {
      asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" :: "r"(sharedAddress(&full)), "n"(kCount * 128) : "memory");
#pragma unroll
      for (int index = 0; index < (kIsTransposed ? kCount : 1); index += 64)
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     :: "r"(sharedAddress(stage + index * 128)), "l"(map), "r"(kIsTransposed ? first + index : step * kDepth),
                        "r"(kIsTransposed ? step * kDepth : first), "r"(sharedAddress(&full)) : "memory");
    }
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

  // Both are for steps that lie wholly within the sum.
  template <int kParts> CUDA_REWRITE_MEMBER void fetch(Batch<kParts> &batch, int step, int part) const {
#pragma unroll
    for (int each = 0; each < batch.kSize * kInWord; ++each)
      batch.items[each / kInWord][each % kInWord] = itemAt(step, part * batch.kSize + each / kInWord, each % kInWord);
  }
  template <int kParts> CUDA_REWRITE_INLINE void deposit(const Batch<kParts> &batch, char *stage, int part) {
#pragma unroll
    for (int word = 0; word < batch.kSize; word += 4) {
      unsigned bits[4] = {};
#pragma unroll
      for (int each = 0; each < 4 * kInWord; ++each)
        bits[each / kInWord] |= Item::bitsOf(batch.items[word + each / kInWord][each % kInWord]) << (8 * Item::kBytes * (each % kInWord));
      if (kLayout == kAlongIndex)
        *reinterpret_cast<uint4 *>(addressOf(stage, part * batch.kSize + word)) = make_uint4(bits[0], bits[1], bits[2], bits[3]);
      else
#pragma unroll
        for (int each = 0; each < 4; ++each)
          *addressOf(stage, part * batch.kSize + word + each) = bits[each];
    }
  }

  // Loads and stores the elements of a last, shorter step.
  CUDA_REWRITE_MEMBER void moveLast(char *stage, int step) const {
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

  CUDA_REWRITE_MEMBER void prefetch(Batch<1> &batch, int step) const {
    // Otherwise an earlier step's would keep their registers.
    batch = Batch<1>();
    if ((step + 1) * kDepth <= depth)
      fetch(batch, step, 0);
  }

  // Moves any step. With kPrefetches, the batch holds it already, and the next one's loads stay in flight.
  template <bool kPrefetches> CUDA_REWRITE_MEMBER void move(Batch<1> &batch, char *stage, int step) const {
    if ((step + 1) * kDepth <= depth) {
      if (!kPrefetches)
        fetch(batch, step, 0);
      deposit(batch, stage, 0);
    } else if (step * kDepth < depth) {
      moveLast(stage, step);
    }
    if (kPrefetches)
      prefetch(batch, step + 1);
  }

  // The `part`th 16 rows or columns from `index` on, by a quarter of the stage's depth, as mma.sync takes them.
  template <bool kIsLeft>
  CUDA_REWRITE_INLINE void fragment(unsigned (&words)[4], const char *stage, int index, int part, int quarter) {
    // The words of one instruction must come out side by side, or each is moved to another register.
    const int lane = threadIdx.x % 32, along = lane / (kIsLeft ? 8 : 16) % 2, deeper = lane / (kIsLeft ? 16 : 8) % 2;
    // The other addresses follow from this one, so they need not be kept in registers.
    const unsigned base = sharedAddress(stage) + (kIsTransposed ? swizzled(index / 64 * 64 + deeper * 8 + lane % 8, index % 64 / 8 + along)
                                                                : swizzled(index + along * 8 + lane % 8, deeper));
    if (kIsTransposed)
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"((base ^ part * 32) + quarter * 2048) : "memory");
    else
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"((base ^ quarter * 32) + part * 2048) : "memory");
  }

  // A quarter of all from `index` on, as wgmma takes them: the address, two strides and the 128-byte swizzle.
  CUDA_REWRITE_INLINE unsigned long long descriptor(const char *stage, int index, int quarter) {
    const unsigned address = sharedAddress(stage) + index * 128 + quarter * (kIsTransposed ? 2048 : 32);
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

// Afterwards the thread's copies have landed, but for the last kPending groups.
template <int kPending> CUDA_REWRITE_INLINE void awaitCopies() {
#if CUDA_REWRITE_MMA_LEVEL > 0
  asm volatile("cp.async.wait_group %0;" :: "n"(kPending) : "memory");
#endif
}

// Lets wgmma see what threads have written to shared memory.
CUDA_REWRITE_INLINE void showToProducts() {
#if CUDA_REWRITE_MMA_LEVEL == 2
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

CUDA_REWRITE_INLINE void awaitProducts() {
#if CUDA_REWRITE_MMA_LEVEL == 2
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#endif
}

// Where a tile starts. Those with near numbers cover a band of 2,048 rows, so that they share operands in L2.
template <class Shape> struct Corner {
  int row, column;

  CUDA_REWRITE_MEMBER Corner(unsigned tile, int rows, int columns) {
    constexpr int kBand = 2048 / Shape::kRows;
    const unsigned across = (columns + Shape::kColumns - 1) / Shape::kColumns;
    const unsigned band = tile / (kBand * across), inBand = tile % (kBand * across);
    const unsigned height = atMost((rows + Shape::kRows - 1) / Shape::kRows - band * kBand, kBand);
    row = (band * kBand + inBand % height) * Shape::kRows;
    column = inBand / height * Shape::kColumns;
  }
};

// A warp's share of a tile's sums, in chunks of 16 x 64.
template <class Shape, class Left, class Right, class Instructions> struct Sums {
  typedef typename Sum<Left::Item::kBytes == 1>::type Value;
  static constexpr bool kUsesGroups = CUDA_REWRITE_MMA_LEVEL == 2;
  static constexpr int kChunks = Shape::kRows / 16 * (Shape::kColumns / 64) / Shape::kWarps, kChunkBytes = 16 * 64 * 4;
  // They lie side by side for wgmma, as far as the tile goes, and one below the other for mma.sync.
  static constexpr int kAcross = kUsesGroups ? Shape::kColumns / 64 : 1, kDown = kChunks / kAcross;
  static constexpr int kRowStep = kUsesGroups ? Shape::kWarps * 16 : 16;

  const int warp, ownRow, ownColumn;
  Value values[kDown][kAcross * 32];

  CUDA_REWRITE_MEMBER explicit Sums(int number)
      : warp(number), ownRow(kUsesGroups ? warp * 16 : warp / (Shape::kColumns / 64) * kChunks * 16),
        ownColumn(kUsesGroups ? 0 : warp % (Shape::kColumns / 64) * 64) {
#pragma unroll
    for (int each = 0; each < kChunks * 32; ++each)
      pin(at(each) = 0);
  }
  CUDA_REWRITE_MEMBER Value &at(int each) { return values[each / (kAcross * 32)][each % (kAcross * 32)]; }

  // Adds a stage's products. With wgmma, they are still running when it returns.
  CUDA_REWRITE_MEMBER void add(const char *lefts) {
    const char *rights = lefts + Shape::kRows * 128;
#if CUDA_REWRITE_MMA_LEVEL == 2
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int each = 0; each < 4 * kDown; ++each)
      Instructions::template group<Left::kIsTransposed, Right::kIsTransposed>(values[each % kDown],
          Left::descriptor(lefts, warp / 4 * 64 + each % kDown * kRowStep, each / kDown), Right::descriptor(rights, 0, each / kDown));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#elif CUDA_REWRITE_MMA_LEVEL == 1
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      unsigned ofLeft[kDown][4], ofRight[4];
#pragma unroll
      for (int down = 0; down < kDown; ++down)
        Left::template fragment<true>(ofLeft[down], lefts, ownRow, down, quarter);
#pragma unroll
      for (int part = 0; part < 4; ++part) {
        Right::template fragment<false>(ofRight, rights, ownColumn, part, quarter);
#pragma unroll
        for (int each = 0; each < 2 * kDown; ++each)
          Instructions::warp(values[each / 2] + part * 8 + each % 2 * 4, ofLeft[each / 2], ofRight[each % 2 * 2], ofRight[each % 2 * 2 + 1]);
      }
    }
#else
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (int byte = 0; byte < 128; byte += Left::Item::kBytes)
#pragma unroll
      for (int each = 0; each < kChunks * 32; ++each)
        at(each) += Left::Item::valueAt(lefts + swizzled(ownRow + each / 32 * 16 + each / 2 % 2 * 8 + lane / 4, byte / 16) + byte % 16) *
                    Right::Item::valueAt(rights + swizzled(ownColumn + each % 32 / 4 * 8 + lane % 4 * 2 + each % 2, byte / 16) + byte % 16);
#endif
  }

  // The place of a chunk's sum in shared memory, without bank conflicts.
  CUDA_REWRITE_INLINE int placeOf(int row, int column) { return row * 64 + (column ^ row % 4 * 8); }
  CUDA_REWRITE_INLINE float bitsOf(float value) { return value; }
  CUDA_REWRITE_INLINE float bitsOf(int value) { return __int_as_float(value); }
  CUDA_REWRITE_MEMBER void store(Value *turned, int chunk) {
    const int lane = threadIdx.x % 32;
    __syncwarp();
#pragma unroll
    for (int each = 0; each < 32; each += 2)
      asm volatile("st.shared.v2.f32 [%0], {%1, %2};"
                   :: "r"(sharedAddress(turned + placeOf(lane / 4, each / 4 % 4 * 8 + lane % 4 * 2)) + each / 2 % 2 * 2048 + each / 16 * 128),
                      "f"(bitsOf(at(chunk * 32 + each))), "f"(bitsOf(at(chunk * 32 + each + 1))) : "memory");
    __syncwarp();
  }

  // Turns each chunk over in shared memory, so that lanes finish neighbouring columns.
  template <class Finish>
  CUDA_REWRITE_MEMBER void handTo(const Finish &finish, char *scratch, Corner<Shape> corner, int rows, int columns) {
    const int lane = threadIdx.x % 32;
    Value *const turned = reinterpret_cast<Value *>(scratch + warp * kChunkBytes);
#pragma unroll
    for (int each = 0; each < kChunks * 32; ++each)
      pin(at(each));
    // Ahead of the loop, so that its registers are free for the user's code.
    store(turned, 0);
#pragma unroll 1
    for (int part = 0; part < 2 * kChunks; ++part) {
      // Each warp has its own order, so that they wait together for what columns read, such as a bias.
      const int chunk = part < 2 || kChunks == 1 ? 0 : 1 + (part / 2 + warp) % (kChunks - 1 + (kChunks == 1)), half = (part + warp) % 2;
      // Registers cannot be indexed, and unrolling would repeat that code.
#pragma unroll
      for (int known = 1; known < kChunks; ++known)
        if (part % 2 == 0 && chunk == known)
          store(turned, known);
      const int row = corner.row + ownRow + chunk / kAcross * kRowStep;
      const int column = corner.column + ownColumn + chunk % kAcross * 64 + half * 32 + lane;
      const Value *own = turned + half * 32;
      if (column < columns && row + 16 <= rows) {
#pragma unroll
        for (int down = 0; down < 16; ++down)
          finish(row + down, column, own[placeOf(down, lane)]);
      } else if (column < columns) {
#pragma unroll 1
        for (int down = 0; down < 16 && row + down < rows; ++down)
          finish(row + down, column, own[placeOf(down, lane)]);
      }
    }
  }
};

// One tile, for which every warp both loads and multiplies. Other blocks on the SM fill its pauses.
template <class Shape, class Own, class Left, class Right, class Finish>
CUDA_REWRITE_INLINE void run(Tag<false>, char *stages, Left lefts, Right rights, const Finish &finish) {
  constexpr int kAhead = Shape::kStages - 1;
  // It needs registers, which only some shapes have left.
  constexpr bool kPrefetches = Left::Item::kBytes == 4 && Left::kWords + Right::kWords <= Shape::kColumns / 8;
  const Corner<Shape> corner(blockIdx.x, lefts.count, rights.count);
  lefts.first = corner.row;
  rights.first = corner.column;
  const auto leftStage = [&](int step) { return stages + unsigned(step) % Shape::kStages * Shape::kStageBytes; };
  const auto rightStage = [&](int step) { return leftStage(step) + Shape::kRows * 128; };
  const auto copy = [&](int step) {
    lefts.copy(leftStage(step), step);
    rights.copy(rightStage(step), step);
  };
  typename Left::template Batch<1> ofLeft;
  typename Right::template Batch<1> ofRight;
  const auto load = [&](int step) {
    // The addresses of so many lines would spill if the compiler kept them from step to step.
    if (Left::kLayout == kAlongDepth && Right::kLayout == kAlongDepth) {
      pin(lefts.first);
      pin(rights.first);
    }
    lefts.template move<kPrefetches>(ofLeft, leftStage(step), step);
    rights.template move<kPrefetches>(ofRight, rightStage(step), step);
    commitCopies();
  };
  if (kPrefetches) {
    lefts.prefetch(ofLeft, 0);
    rights.prefetch(ofRight, 0);
  }
#pragma unroll 1
  for (int step = 0; step < kAhead; ++step) {
    copy(step);
    load(step);
  }
  Own sums(threadIdx.x / 32);
  int step = 0;
#pragma unroll 1
  do {
    awaitCopies<kAhead - 1>();
    showToProducts();
    __syncthreads();
    copy(step + kAhead);
    if (Own::kUsesGroups)
      sums.add(leftStage(step));
    load(step + kAhead);
    if (!Own::kUsesGroups)
      sums.add(leftStage(step));
    awaitProducts();
  } while (++step * Left::kDepth < lefts.depth);
  __syncthreads();
  sums.handTo(finish, stages, corner, lefts.count, rights.count);
}

// The copy engine reads tensor maps from global memory, so a block borrows a slot there. Every
// target has them, as tools expect the same variables in all of a program's versions of the code.
constexpr unsigned kMapBytes = 128, kSlots = 256;
struct alignas(kMapBytes) Slot { char maps[2][kMapBytes]; unsigned isTaken; };
static __device__ Slot slots[kSlots];

// The two operands' tensor maps. Making them on the device leaves the launch as on other targets.
struct Maps {
  char drafts[2][kMapBytes];
  Slot *slot;

  // By a whole warp.
  template <class Left, class Right> CUDA_REWRITE_MEMBER void publish(const Left &lefts, const Right &rights) {
    reinterpret_cast<unsigned long long *>(drafts)[threadIdx.x % 32] = 0;
    __syncwarp();
    if (threadIdx.x % 32 == 0) {
      unsigned number = blockIdx.y * gridDim.x + blockIdx.x;
      while (atomicExch(&slots[number % kSlots].isTaken, 1u))
        ++number;
      slot = &slots[number % kSlots];
      lefts.describe(drafts[0]);
      rights.describe(drafts[1]);
    }
    __syncwarp();
#if CUDA_REWRITE_HAS_MAPS
#pragma unroll
    for (int side = !Left::kIsMapped; side < 1 + Right::kIsMapped; ++side)
      asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                   :: "l"(__cvta_generic_to_global(slot->maps[side])), "r"(sharedAddress(drafts[side])) : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
#endif
  }
  // By the thread that uses them, which may have cached what the slot held before.
  CUDA_REWRITE_MEMBER void acquire() const {
#if CUDA_REWRITE_HAS_MAPS
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128; fence.proxy.tensormap::generic.acquire.gpu [%1], 128;"
                 :: "l"(slot->maps[0]), "l"(slot->maps[1]) : "memory");
#endif
  }
  CUDA_REWRITE_MEMBER void release() { atomicExch(&slot->isTaken, 0u); }
};

// Hands the stages from the loaders to the other warps and back. Turn n uses stage n % kStages.
template <unsigned kStages> struct Ring {
#if CUDA_REWRITE_MMA_LEVEL > 0
  Barrier full[kStages], empty[kStages];

  CUDA_REWRITE_MEMBER void open(int fillers, int emptiers) {
    if (threadIdx.x < kStages) {
      full[threadIdx.x].expect(fillers);
      empty[threadIdx.x].expect(emptiers);
    }
    __syncthreads();
  }
  CUDA_REWRITE_MEMBER void awaitEmpty(unsigned turn) { empty[turn % kStages].await(turn / kStages - 1); }
  CUDA_REWRITE_MEMBER void markCopied(unsigned turn) { full[turn % kStages].arriveAfterCopies(); }
  CUDA_REWRITE_MEMBER void markStored(unsigned turn) { full[turn % kStages].arrive(); }
  CUDA_REWRITE_MEMBER void awaitFull(unsigned turn) { full[turn % kStages].await(turn / kStages); }
  CUDA_REWRITE_MEMBER void markEmpty(unsigned turn) {
    __syncwarp();
    if (threadIdx.x % 32 == 0)
      empty[turn % kStages].arrive();
  }
#else
  // Without mbarriers, all meet once a turn, which keeps the loaders one stage ahead.
  Barrier full[kStages];

  CUDA_REWRITE_MEMBER void open(int, int) {}
  CUDA_REWRITE_MEMBER void awaitEmpty(unsigned) {}
  CUDA_REWRITE_MEMBER void markCopied(unsigned) {}
  CUDA_REWRITE_MEMBER void markStored(unsigned) { asm volatile("barrier.sync 0;" ::: "memory"); }
  CUDA_REWRITE_MEMBER void awaitFull(unsigned turn) { markStored(turn); }
  CUDA_REWRITE_MEMBER void markEmpty(unsigned) {}
#endif
};

// The threads that fill the ring's stages.
template <class Shape, class Left, class Right> struct Loaders {
  static constexpr bool kStores = Left::kWords + Right::kWords > 0;
  // A warp can only wait for all of its loads, so it loads up to 64 elements at a time. Those may be
  // half of a step's, or two steps' where wgmma would otherwise wait.
  static constexpr int kSteps = CUDA_REWRITE_MMA_LEVEL == 2 && Left::kInWord == 1 ? 2 : 1;
  static constexpr int kParts = (Left::kWords + Right::kWords) * Left::kInWord > 64 ? 2 : 1;
  struct Batch {
    typename Left::template Batch<kParts> ofLeft;
    typename Right::template Batch<kParts> ofRight;
  };

  Left &lefts;
  Right &rights;
  char *const stages;
  Ring<Shape::kStages> &ring;
  const Maps *const maps;
  unsigned turn;

  CUDA_REWRITE_MEMBER char *leftStage() const { return stages + turn % Shape::kStages * Shape::kStageBytes; }
  CUDA_REWRITE_MEMBER char *rightStage() const { return leftStage() + Shape::kRows * 128; }

  // Waits for the turn's stage, and starts the copies into it.
  CUDA_REWRITE_MEMBER void begin(int step) {
    const bool isMapping = maps && turn >= Shape::kStages;
    ring.awaitEmpty(turn);
    if (isMapping && threadIdx.x == 0) {
      if (turn == Shape::kStages)
        maps->acquire();
      lefts.request(leftStage(), step, maps->slot->maps[0], ring.full[turn % Shape::kStages]);
      rights.request(rightStage(), step, maps->slot->maps[1], ring.full[turn % Shape::kStages]);
    }
    if (!isMapping || !Left::kIsMapped)
      lefts.copy(leftStage(), step);
    if (!isMapping || !Right::kIsMapped)
      rights.copy(rightStage(), step);
    ring.markCopied(turn);
  }
  CUDA_REWRITE_MEMBER void end() {
    if (kStores)
      ring.markStored(turn);
    ++turn;
  }

  CUDA_REWRITE_MEMBER void fill(Corner<Shape> corner) {
    lefts.first = corner.row;
    rights.first = corner.column;
    const int whole = kStores ? lefts.depth / Left::kDepth : 0;
#pragma unroll 1
    for (int step = 0; step < whole; step += kSteps)
#pragma unroll
      for (int part = 0; part < kParts; ++part) {
        Batch batches[kSteps];
        // Past the end it loads the last step again, which is cheaper than a branch.
#pragma unroll
        for (int each = 0; each < kSteps; ++each) {
          lefts.fetch(batches[each].ofLeft, each ? atMost(step + each, whole - 1) : step, part);
          rights.fetch(batches[each].ofRight, each ? atMost(step + each, whole - 1) : step, part);
        }
#pragma unroll
        for (int each = 0; each < kSteps && step + each < whole; ++each) {
          if (part == 0)
            begin(step + each);
          lefts.deposit(batches[each].ofLeft, leftStage(), part);
          rights.deposit(batches[each].ofRight, rightStage(), part);
          if (part == kParts - 1)
            end();
        }
      }
#pragma unroll 1
    for (int step = whole; step * Left::kDepth < lefts.depth; ++step) {
      begin(step);
      lefts.moveLast(leftStage(), step);
      rights.moveLast(rightStage(), step);
      end();
    }
  }
};

// Every gridDim.x-th tile. The first warps only load, and run ahead into the next tile while the others finish one.
template <class Shape, class Own, class Left, class Right, class Finish>
CUDA_REWRITE_INLINE void run(Tag<true>, char *stages, Left lefts, Right rights, const Finish &finish) {
  typedef Loaders<Shape, Left, Right> Loading;
  constexpr unsigned kStages = Shape::kStages;
  char *const scratch = stages + kStages * Shape::kStageBytes;
  Maps &maps = *reinterpret_cast<Maps *>(scratch + Shape::kWarps * Own::kChunkBytes);
  Ring<kStages> &ring = *reinterpret_cast<Ring<kStages> *>(&maps + 1);
  static_assert(sizeof maps + sizeof ring <= 512, "A launch has 512 bytes for them.");
  ring.open(Shape::kLoaders * (1 + Loading::kStores), Shape::kWarps);

  const int rows = lefts.count, columns = rights.count, steps = (lefts.depth + Left::kDepth - 1) / Left::kDepth;
  const unsigned tiles = (rows + Shape::kRows - 1) / Shape::kRows * ((columns + Shape::kColumns - 1) / Shape::kColumns);
  // Maps pay from 16 turns on. Each stage is first filled without, while a warp that must empty it makes them.
  const bool usesMaps = (Left::kIsMapped || Right::kIsMapped) && 1ll * steps * tiles >= 16ll * gridDim.x &&
                        lefts.fitsMap() && rights.fitsMap();
  // The shuffle shows the compiler that whole warps take each branch.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0) - Shape::kLoaders / 32;
  if (warp < 0) {
    Loading loaders = {lefts, rights, stages, ring, usesMaps ? &maps : nullptr, 0};
#pragma unroll 1
    for (unsigned tile = blockIdx.x; tile < tiles; tile += gridDim.x)
      loaders.fill(Corner<Shape>(tile, rows, columns));
    // A thread may not leave with copies in flight.
    commitCopies();
    awaitCopies<0>();
    return;
  }
  if (usesMaps && warp == 0)
    maps.publish(lefts, rights);
  unsigned turn = 0;
#pragma unroll 1
  for (unsigned tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    Own sums(warp);
    int step = 0;
#pragma unroll 1
    do {
      ring.awaitFull(turn);
      if (!(Left::kIsMapped && Right::kIsMapped && usesMaps) || turn < kStages)
        showToProducts();
      sums.add(stages + turn % kStages * Shape::kStageBytes);
      awaitProducts();
      ring.markEmpty(turn++);
    } while (++step < steps);
    sums.handTo(finish, scratch, Corner<Shape>(tile, rows, columns), rows, columns);
  }
  if (usesMaps && threadIdx.x == Shape::kLoaders)
    maps.release();
}

} // namespace detail

// The element if it counts, or else zero. Under a branch, neighbours could not share the arithmetic of their addresses.
template <class Stored> CUDA_REWRITE_INLINE Stored readIf(bool counts, const Stored *address) {
  typename detail::Raw<sizeof(Stored) == 4 ? 4 : 2>::type bits = 0;
  detail::loadIf(bits, counts, __cvta_generic_to_global(address), detail::Tag<sizeof(Stored)>());
  return *reinterpret_cast<const Stored *>(&bits);
}

// Calls finish(row, column, sum) for this block's tiles of outputs, with the sum over all `at` below
// `depth` of left(row, at) * right(column, at). Those two give an element's address, or its value.
// All three sizes must be positive. A block has 2 * kWidth threads and the tile numbered blockIdx.x.
// With a width of 256, it has 384 threads, and the blocks along x share all tiles.
template <int kWidth, Format kLeftFormat, Layout kLeftLayout, Format kRightFormat, Layout kRightLayout,
          class LeftSource, class RightSource, class Finish>
CUDA_REWRITE_INLINE void multiply(int rows, int columns, int depth, const LeftSource &left,
                                  const RightSource &right, const Finish &finish) {
  using namespace detail;
  // An operand that goes through registers gets the short side.
  typedef Tile<kWidth, kWidth == 256 && kRightLayout < kCopiedAlongDepth> Shape;
  typedef Operand<kLeftFormat, kLeftLayout, Shape::kRows, Shape::kLoaders, LeftSource> Left;
  typedef Operand<kRightFormat, kRightLayout, Shape::kColumns, Shape::kLoaders, RightSource> Right;
  // Declaring this alignment would round up the shared memory of every kernel in the file.
  extern __shared__ char cudaRewriteShared[];
  run<Shape, Sums<Shape, Left, Right, Product<kLeftFormat, kRightFormat>>>(
      Tag<kWidth == 256>(), cudaRewriteShared + (0 - sharedAddress(cudaRewriteShared)) % 1024,
      Left(left, rows, depth), Right(right, columns, depth), finish);
}

} // namespace cuda_rewrite

#endif
// cuda-rewrite end
