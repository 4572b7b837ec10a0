// What generated kernels and their launchers call. Every size and count is int64_t.
#pragma once

#include <cstdint>

#define SAR_API extern "C" __attribute__((visibility("default")))

// ---- One call of a kernel. Calls on different threads are independent, and may nest. ----

struct SarCall;

// Positive statuses are the id of the `sar.check` that failed.
enum SarStatus : int64_t { SarOk = 0, SarOutOfMemory = -1, SarStopped = -2 };

// Receives the operands of a `sar.callback`. Anything but 0 stops the call. If the process's main
// thread makes the call, it is also called there with null `slots`, ten times a second.
using SarCallback = int64_t (*)(void *context, int64_t id, const int64_t *slots);

SAR_API SarCall *sar_begin(int64_t threads, SarCallback callback, void *context = nullptr);
// Frees all that the call still holds, and returns its status. A failure fills `details`.
SAR_API int64_t sar_end(SarCall *call, int64_t details[2]);
// Whether to stop: the callback has said so, memory has run out, or this is a part that follows a
// failure. From any thread, every so often.
SAR_API int64_t sar_poll(SarCall *call);
SAR_API int64_t sar_status(SarCall *call);
// From any thread. Of several failures, the first in the lowest block stands.
SAR_API void sar_fail(SarCall *call, int64_t block, int64_t id, int64_t a, int64_t b);
SAR_API void sar_callback(SarCall *call, int64_t id, const int64_t *slots);
// Says of an array, in memory from `sar_alloc` and after at least 16 bytes of it, that it is freed
// straight after the next callback.
SAR_API void sar_offer(SarCall *call, void *array);

// 64-byte aligned, and not null for 0 bytes. A negative size, or one that cannot be had, fails the
// call and gives null. Only the calling thread allocates.
SAR_API void *sar_alloc(SarCall *call, int64_t bytes);
// Ignores memory that `sar_alloc` did not give, such as an argument that was updated in place.
SAR_API void sar_free(SarCall *call, void *memory);
// The most memory that is kept between calls. At first it is a quarter of the machine's.
SAR_API void sar_keep_at_most(int64_t bytes);
// Drops that memory, and up to 256 MiB of plans. Safe while calls run.
SAR_API void sar_release();
// A PyDataMem_Handler, through which NumPy takes large results from that memory.
SAR_API void *sar_result_handler();
// Within a callback: if `array` has been offered, the handler's next allocation is that memory.
SAR_API void sar_accept(void *array);

// ---- One sweep. Generated code opens the OpenMP region; its threads then take blocks. ----

// Returns how many threads to start, at least 1. `work` is roughly in cycles.
SAR_API int64_t sar_sweep_begin(SarCall *call, int64_t blocks, int64_t blocksInTask, int64_t work);
// The first block of the next task for the thread with this number, or -1 when none is left. What
// follows a failed block is left out, but not what precedes it, since that may yet fail too.
SAR_API int64_t sar_next_task(SarCall *call, int64_t thread);
// A call of this thread's own, which may allocate and sweep, to run `block` of `call`. `sar_join`
// passes its failure on. It keeps its memory and plans until `call` ends.
SAR_API SarCall *sar_part(SarCall *call, int64_t thread, int64_t block);
SAR_API void sar_join(SarCall *part);
// This thread's 64-byte aligned scratch, good until it asks again. Fails as `sar_alloc` does.
SAR_API void *sar_scratch(SarCall *call, int64_t bytes);

// ---- Leaf kernels. ----

// OpenMP's GOMP_parallel. Once it is given, a leaf kernel that has a very long line and is not in a
// sweep's threads uses the call's. Such a kernel also polls, and leaves its line unfinished if the
// call is stopped.
using SarFork = void (*)(void (*run)(void *), void *context, unsigned threads, unsigned flags);
SAR_API void sar_fork_with(SarFork fork);

struct SarFftPlan {
  int64_t workBytes;         // of 64-byte aligned `work` that each transform needs
  const int32_t *indexAt;    // across lines: the index of the sample at each scrambled position
  const int32_t *positionOf; // and its inverse
};

// The rest exist for each level, as NAME_avx512, NAME_avx2 and NAME_portable, whose vectors have
// 64, 32 and 16 bytes. W is how many reals fill one. Transforms are unnormalised and in place, with
// the kernel exp(sign 2 pi i jk / n), for any n >= 1. P is f32 or f64.
//
// A plan lives until the call ends. Null means that the call has failed.
//   const SarFftPlan *sar_fft_plan_across_P(SarCall *, int64_t n);
//   const SarFftPlan *sar_fft_plan_along_P(SarCall *, int64_t n);
//
// W lines side by side, as real[n][2][W], aligned to a vector. Natural order in gives scrambled
// order out, and scrambled order in gives natural order out, for either sign.
//   void sar_fft_across_P(const SarFftPlan *, real *lines, void *work, int64_t sign,
//                         int64_t scrambledInput);
//
// One line, in natural order both ways. Each part is 64-byte aligned, and is followed by at least
// 64 bytes that may be read and overwritten.
//   void sar_fft_along_P(SarCall *, const SarFftPlan *, real *re, real *im, void *work,
//                        int64_t sign);
//
// Down each column of `radix` rows of a plane, as real[][n][2], which are `apart` rows apart. The
// order is natural, and the radix is one of SAR_FIXED_RADICES.
//   void sar_fft_band_P(real *rows, int64_t apart, int64_t n, int64_t radix, int64_t sign);
//
// Tile movers turn `count` <= W contiguous rows of n elements, `rowBytes` apart, into lines side by
// side, and back. E is f32 or f64, for real[n][W], or c64 or c128, for real[n][2][W]. It may also
// be i8 or i16, with the W of f32. Loading zeroes the unused lanes. Element k is at position
// positionOf[k], or at k if that is null.
//   void sar_tile_load_E(real *lines, const void *rows, int64_t rowBytes, int64_t n,
//                        int64_t count);
//   void sar_tile_store_E(const real *lines, void *rows, int64_t rowBytes, int64_t n,
//                         int64_t count, const int32_t *positionOf);
//
// Sorts are in place, and `argsort` replaces the keys with the stable order that sorts them. Only
// the places from `first` to `last` are sure to be in order, with no greater key before them and no
// lesser one after. K is i16, i32 or i64, and for `argsort` only i64, with 8n bytes of `work`.
//   void sar_sort_along_K(SarCall *, K *keys, int64_t n, int64_t first, int64_t last);
//   void sar_argsort_along_K(..., void *work);
//
// The same for `count` <= W lines side by side, as K[n][W], but not for i16. `work` has W (n + 32)
// keys.
//   void sar_sort_across_K(..., void *work, int64_t count);
//   void sar_argsort_across_K(..., void *work, int64_t count);
