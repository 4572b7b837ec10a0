// Reads a design's inputs from files, and writes or checks its outputs.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "scalars.h"

namespace sar {

class Testbench {
public:
  // An element may be off by this much of the largest, unless it is an integer.
  static constexpr double Tolerance = 1e-5;

  Testbench(int argc, char **argv) : compares(argc < 2), folder(compares ? "vectors" : argv[1]) {}
  Testbench(const Testbench &) = delete;
  ~Testbench() {
    while (blocks) {
      Block *next = blocks->next;
      free(blocks->bytes), delete blocks;
      blocks = next;
    }
  }

  // Zeros if there is no name.
  template <class T> T *load(const char *name, size_t count, const char *ending = "bin") {
    return static_cast<T *>(read(name, ending, count * sizeof(T)));
  }

  template <class T, int Lanes>
  void check(const char *name, const Word<T, Lanes> *words, size_t count) {
    if (!compares)
      return write(name, words, count * sizeof *words);
    const auto *expected = load<Word<T, Lanes>>(name, count, "expected");
    const auto *decided = load<Word<bool, Lanes>>(name, count, "decided");
    double worst = 0, peak = 0;
    size_t compared = 0, unequal = 0;
    for (size_t word = 0; word < count; ++word)
      for (int lane = 0; lane < Lanes; ++lane)
        if (decided[word][lane]) {
          double error = 0;
          compare(words[word][lane], expected[word][lane], error, peak);
          ++compared, unequal += error > 0, worst = std::fmax(worst, error);
        }
    const bool passes = worst <= Tolerance * peak;
    if (compared)
      printf("%s: %s, %zu elements are off by at most %g\n", name, passes ? "ok" : "WRONG",
             compared, worst);
    if (!passes && std::is_integral<T>::value)
      printf("  %zu differ. A few may, where rounding decides a comparison or a cast\n", unequal);
    failed |= !passes;
  }

  int finish(const int64_t *status) {
    if (!compares)
      return write("status", status, 3 * sizeof *status), 0;
    if (status[0])
      printf("the design stopped at check %lld\n", static_cast<long long>(status[0]));
    puts(failed || status[0] ? "FAIL" : "PASS");
    return failed || status[0];
  }

private:
  struct Block {
    void *bytes;
    Block *next;
  };

  template <class T> static void compare(T got, T expected, double &worst, double &peak) {
    if (std::is_floating_point<T>::value && std::isfinite(double(expected)))
      peak = std::fmax(peak, std::fabs(double(expected)));
    if (got == expected || (got != got && expected != expected))
      return;
    const double error = std::fabs(double(got) - double(expected));
    worst = std::fmax(worst, error > 0 ? error : INFINITY);
  }

  template <class T>
  static void compare(Complex<T> got, Complex<T> expected, double &worst, double &peak) {
    compare(got.re, expected.re, worst, peak);
    compare(got.im, expected.im, worst, peak);
  }

  FILE *open(const char *name, const char *ending, const char *mode) const {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.%s", folder, name, ending);
    FILE *file = fopen(path, mode);
    if (!file)
      stop(path, compares ? "is missing: emit the design with vectors=True" : "cannot be opened");
    return file;
  }

  void *read(const char *name, const char *ending, size_t size) {
    blocks = new Block{calloc(size, 1), blocks};
    if (!blocks->bytes)
      stop("a port", "does not fit in memory");
    if (name) {
      FILE *file = open(name, ending, "rb");
      if (fread(blocks->bytes, 1, size, file) != size || fclose(file))
        stop(name, "is too short");
    }
    return blocks->bytes;
  }

  void write(const char *name, const void *bytes, size_t size) const {
    FILE *file = open(name, "out", "wb");
    if (fwrite(bytes, 1, size, file) != size || fclose(file))
      stop(name, "cannot be written");
  }

  [[noreturn]] static void stop(const char *subject, const char *problem) {
    fprintf(stderr, "%s %s\n", subject, problem);
    exit(2);
  }

  bool compares, failed = false;
  const char *folder;
  Block *blocks = nullptr;
};

} // namespace sar
