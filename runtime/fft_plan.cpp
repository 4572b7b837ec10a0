// Builds the tables of a plan. A builder gives null when memory runs out.
#include "fft_plan.h"

#include "call.h"
#include "fft_costs.h"

#include <algorithm>

namespace sar {
namespace {

// Positions are int32_t, and a line's matrix has no longer side than that.
constexpr int64_t MaxAcrossLength = INT32_MAX - 64, MaxAlongLength = int64_t(1) << 36;

// A larger table of twiddles for a line costs more to read than its two factors do to multiply.
constexpr int64_t MaxTwiddleBytes = 128 << 10;

// A line beyond this size is not in L2. It is visited in wider strips, at the price of a larger
// buffer.
constexpr int64_t CachedLineBytes = 512 << 10, CachedStripBytes = 64, UncachedStripBytes = 256;

// exp(-2 pi i k / n), as the product of two short tables in extended precision.
class Roots {
public:
  explicit Roots(int64_t n) {
    while (int64_t(1) << 2 * shift < n)
      ++shift;
    const int64_t size = int64_t(1) << shift;
    if (!(fine = arena.make<Complex<long double>>(2 * size)))
      return;
    coarse = fine + size;
    for (int64_t i = 0; i < size; ++i)
      fine[i] = unitRoot(i % n, n), coarse[i] = unitRoot((i << shift) % n, n);
  }
  explicit operator bool() const { return fine; }

  template <class Real> Complex<Real> at(int64_t k) const {
    Complex<long double> root = coarse[k >> shift] * fine[k & ((int64_t(1) << shift) - 1)];
    return {Real(root.re), Real(root.im)};
  }

private:
  Arena arena;
  int shift = 0;
  Complex<long double> *fine = nullptr, *coarse = nullptr;
};

// A generator is a number whose powers come back to 1 only after visiting every other residue.
void fillGeneratorPowers(int32_t *powers, int64_t prime) {
  powers[0] = 1;
  for (int64_t candidate = 2, order = 0; order != prime - 1; ++candidate)
    for (order = 1; (powers[order] = powers[order - 1] * candidate % prime) != 1;)
      ++order;
}

template <class Real> class Planner {
public:
  Planner(const Level<Real> &level, Arena &arena)
      : level(level), lanes(level.lanes), arena(arena),
        costs(level.lanes, sizeof(Real), level.registers) {}

  const AcrossPlan<Real> *across(int64_t n) {
    if (n > MaxAcrossLength)
      return nullptr;
    int count = 1;
    for (int64_t rest = n; (rest /= costs.across(rest).radix) > 1;)
      ++count;
    auto *plan = arena.make<AcrossPlan<Real>>(1);
    auto *stages = arena.make<Stage<Real>>(count);
    auto *order = arena.make<int32_t>(2 * n);
    if (!plan || !stages || !order)
      return nullptr;
    for (int64_t i = 0, length = n; i < count; length = stages[i++].span)
      if (!makeStage(stages[i], length))
        return nullptr;
    const Stage<Real> *last = stages + count - 1;
    const int64_t work = last->bluestein ? 2 * last->bluestein->half->n
                         : last->rader   ? last->radix
                                         : 0;
    *plan = {{bytesOf(work), order, order + n}, n, stages, last};
    reverseDigits(*plan, order, order + n);
    return plan;
  }

  const AlongPlan<Real> *along(int64_t n) {
    auto *plan = arena.make<AlongPlan<Real>>(1);
    if (!plan || n > MaxAlongLength)
      return nullptr;
    const FftCosts::Shape shape = costs.along(n);
    const AcrossPlan<Real> *column = across(shape.rows);
    if (column && shape.isNarrow)
      return makeNarrow(*plan, *column) ? plan : nullptr;
    const AcrossPlan<Real> *row = shape.columns == shape.rows ? column : across(shape.columns);
    if (!column || !row || !(plan->forward = fourStep(*column, *row)))
      return nullptr;
    const FourStep<Real> &forward = *plan->forward;
    plan->n = shape.rows * shape.columns;
    plan->groupsAt = std::max(column->workBytes, row->workBytes) / sizeof(Real);
    plan->bandsAt = plan->groupsAt + 2 * lanes * forward.batch * forward.groupPitch;
    plan->backwardBandsAt = plan->bandsAt + 2 * lanes * forward.bands * forward.bandPitch;
    plan->workBytes = roundUp(plan->backwardBandsAt * sizeof(Real), Alignment);
    return plan->n == n || convolveInstead(*plan, n) ? plan : nullptr;
  }

private:
  int64_t bytesOf(int64_t samples) const {
    return roundUp(samples * 2 * lanes * sizeof(Real), Alignment);
  }
  void setLane(Real *samples, int64_t sample, int64_t lane, Complex<Real> value) const {
    samples[2 * sample * lanes + lane] = value.re;
    samples[(2 * sample + 1) * lanes + lane] = value.im;
  }

  static void reverseDigits(const AcrossPlan<Real> &plan, int32_t *indexAt, int32_t *positionOf) {
    int64_t known = 1;
    for (const Stage<Real> *stage = plan.first; stage <= plan.last; known *= stage++->radix)
      for (int64_t k = known; k < known * stage->radix; ++k)
        positionOf[k] = positionOf[k - known] + stage->span;
    for (int64_t k = 0; k < plan.n; ++k)
      indexAt[positionOf[k]] = k;
  }

  bool makeStage(Stage<Real> &stage, int64_t length) {
    const FftCosts::Choice choice = costs.across(length);
    stage.kind = choice.kind, stage.radix = choice.radix, stage.span = length / choice.radix;
    if (stage.span > 1 && !(stage.twiddles = stageTwiddles(stage.radix, stage.span)))
      return false;
    if (stage.kind == StageKind::OddPrime)
      return (stage.roots = oddPrimeRoots(stage.radix));
    if (stage.kind == StageKind::Rader)
      return (stage.rader = rader(length));
    return stage.kind == StageKind::Fixed || (stage.bluestein = bluestein(length));
  }

  const Complex<Real> *stageTwiddles(int64_t radix, int64_t span) {
    Roots roots(radix * span);
    auto *table = arena.make<Complex<Real>>(span * (radix - 1)), *next = table;
    if (!roots || !table)
      return nullptr;
    for (int64_t j = 0; j < span; ++j)
      for (int64_t leg = 1; leg < radix; ++leg)
        *next++ = roots.at<Real>(j * leg);
    return table;
  }

  const Complex<Real> *oddPrimeRoots(int64_t prime) {
    const int64_t pairs = prime / 2, group = level.oddPrimeGroup;
    Roots roots(prime);
    auto *table = arena.make<Complex<Real>>(roundUp(pairs, group) * pairs), *next = table;
    if (!roots || !table)
      return nullptr;
    for (int64_t first = 1; first <= pairs; first += group)
      for (int64_t j = 1; j <= pairs; ++j)
        for (int64_t k = first; k < first + group; ++k)
          *next++ = roots.at<Real>(j * k % prime);
    return table;
  }

  // Transforms the kernels of convolutions, one in each lane, and divides them by `divisor`.
  const Complex<Real> *spectra(const AcrossPlan<Real> &plan, Real *kernels, int count,
                               double divisor) {
    auto *table = arena.make<Complex<Real>>(count * plan.n), *next = table;
    level.across(plan, kernels, nullptr, false, false);
    for (int lane = 0; table && lane < count; ++lane)
      for (int64_t j = 0; j < plan.n; ++j) {
        const Real *bin = kernels + 2 * j * lanes + lane;
        *next++ = {Real(bin[0] / divisor), Real(bin[lanes] / divisor)};
      }
    return table;
  }

  const Rader<Real> *rader(int64_t prime) {
    const AcrossPlan<Real> *cycle = across(prime - 1);
    Arena temporary;
    Roots roots(prime);
    auto *plan = arena.make<Rader<Real>>(1);
    auto *powers = arena.make<int32_t>(prime);
    auto *kernel = temporary.make<Real>(2 * lanes * prime);
    if (!cycle || !roots || !plan || !powers || !kernel)
      return nullptr;
    fillGeneratorPowers(powers, prime);
    for (int64_t j = 0; j < prime - 1; ++j)
      setLane(kernel, j, 0, roots.at<Real>(powers[j]));
    *plan = {cycle, powers, spectra(*cycle, kernel, 1, prime - 1)};
    return plan->spectrum ? plan : nullptr;
  }

  // Gives visit(j, exp(-pi i j^2 / n)) for each j below n.
  template <class Visit> static bool forEachChirp(int64_t n, Visit visit) {
    Roots roots(2 * n);
    if (!roots)
      return false;
    for (int64_t j = 0, square = 0; j < n; square = (square + 2 * j++ + 1) % (2 * n))
      visit(j, roots.at<Real>(square));
    return true;
  }

  const Bluestein<Real> *bluestein(int64_t n) {
    const int64_t h = costs.halfConvolution(n);
    const AcrossPlan<Real> *half = across(h);
    Arena temporary;
    Roots roots(2 * h);
    auto *plan = arena.make<Bluestein<Real>>(1);
    auto *chirp = arena.make<Complex<Real>>(2 * n);
    auto *kernel = temporary.make<Real>(2 * lanes * h);
    if (!half || !roots || !plan || !chirp || !kernel ||
        !forEachChirp(n, [&](int64_t j, Complex<Real> value) { chirp[j] = value; }))
      return nullptr;
    Complex<Real> *shift = chirp + n;
    for (int64_t j = 0; j < n; ++j)
      shift[j] = roots.at<Real>(j);
    // The kernel is the conjugate chirp at lags of either sign. Lanes 0 and 1 hold its two halves.
    auto lag = [&](int64_t j) {
      return j < n ? Complex<Real>{chirp[j].re, -chirp[j].im} : Complex<Real>{};
    };
    for (int64_t j = 0; j < h; ++j) {
      setLane(kernel, j, 0, lag(j) + lag(h - j));
      setLane(kernel, j, 1, (lag(j) - lag(h - j)) * roots.at<Real>(j));
    }
    *plan = {half, chirp, shift, spectra(*half, kernel, 2, 2 * h)};
    return plan->spectrum ? plan : nullptr;
  }

  const int32_t *paddedPositions(const AcrossPlan<Real> &plan, int32_t spare) {
    const int64_t padded = roundUp(plan.n, lanes);
    auto *positions = arena.make<int32_t>(padded);
    for (int64_t k = 0; positions && k < padded; ++k)
      positions[k] = k < plan.n ? plan.positionOf[k] : spare;
    return positions;
  }

  bool makeNarrow(AlongPlan<Real> &plan, const AcrossPlan<Real> &column) {
    Roots roots(column.n * lanes);
    auto *steps = arena.make<NarrowSteps<Real>>(1);
    auto *twiddles = arena.make<Real>(2 * roundUp(column.n, lanes) * (lanes - 1));
    const int32_t *positions = paddedPositions(column, 0);
    if (!roots || !steps || !twiddles || !positions)
      return false;
    for (int64_t row = 0; row < column.n; ++row)
      for (int64_t leg = 1; leg < lanes; ++leg)
        setLane(twiddles, row / lanes * (lanes - 1) + leg - 1, row % lanes,
                roots.at<Real>(row * leg));
    *steps = {&column, positions, twiddles};
    plan.n = column.n * lanes, plan.narrow = steps;
    plan.groupsAt = column.workBytes / sizeof(Real);
    plan.workBytes = column.workBytes + bytesOf(column.n);
    return true;
  }

  const FourStep<Real> *fourStep(const AcrossPlan<Real> &column, const AcrossPlan<Real> &row) {
    auto *plan = arena.make<FourStep<Real>>(1);
    if (!plan)
      return nullptr;
    const int64_t lineBytes = 2 * column.n * row.n * sizeof(Real);
    const int64_t stripBytes = lineBytes > CachedLineBytes ? UncachedStripBytes : CachedStripBytes;
    plan->column = &column, plan->row = &row;
    plan->groups = ceilDiv(row.n, lanes), plan->bands = ceilDiv(column.n, lanes);
    // Odd pitches spread the groups and bands over the cache's sets.
    plan->groupPitch = column.n | 1, plan->bandPitch = (row.n + 1) | 1;
    plan->batch = std::min<int64_t>(stripBytes / (lanes * sizeof(Real)), plan->groups);
    plan->columnPositions = paddedPositions(column, 0);
    plan->rowPositions = paddedPositions(row, row.n);
    bool made = plan->columnPositions && plan->rowPositions &&
                makeTurnTwiddles(*plan, lineBytes > MaxTwiddleBytes);
    return made ? plan : nullptr;
  }

  bool makeTurnTwiddles(FourStep<Real> &plan, bool factored) {
    const int64_t rows = plan.column->n, columns = plan.row->n, pitch = plan.bands * lanes;
    Roots roots(rows * columns);
    auto *twiddles = arena.make<Real>(2 * lanes * pitch * (factored ? 1 : plan.groups));
    auto *groupTwiddles = arena.make<Complex<Real>>(factored ? plan.groups * pitch : 0);
    if (!roots || !twiddles || !groupTwiddles)
      return false;
    for (int64_t group = 0, first = 0; first < columns; ++group, first += lanes) {
      const int64_t width = factored && group ? 0 : std::min(lanes, columns - first);
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t lane = 0; lane < width; ++lane)
          setLane(twiddles, group * pitch + row, lane, roots.at<Real>(row * (first + lane)));
        if (factored)
          groupTwiddles[group * pitch + row] = roots.at<Real>(row * first);
      }
    }
    plan.twiddles = twiddles, plan.groupTwiddles = factored ? groupTwiddles : nullptr;
    return true;
  }

  // Turns the plan of a padded length into Bluestein's for n.
  bool convolveInstead(AlongPlan<Real> &plan, int64_t n) {
    const AcrossPlan<Real> &column = *plan.forward->column, &row = *plan.forward->row;
    const int64_t padded = plan.n;
    const FourStep<Real> *backward = &column == &row ? plan.forward : fourStep(row, column);
    Arena temporary;
    Real *chirp = arena.make<Real>(2 * roundUp(n, lanes)), *spectrum = arena.make<Real>(2 * padded);
    Real *re = temporary.make<Real>(padded), *im = temporary.make<Real>(padded);
    Real *work = temporary.make<Real>(plan.workBytes / sizeof(Real));
    auto record = [&](int64_t j, Complex<Real> value) {
      setLane(chirp, j / lanes, j % lanes, value);
      re[j] = re[j ? padded - j : 0] = value.re;
      im[j] = im[j ? padded - j : 0] = -value.im;
    };
    if (!backward || !chirp || !spectrum || !re || !im || !work || !forEachChirp(n, record))
      return false;
    level.along(nullptr, plan, re, im, work);
    for (int64_t band = 0; band < plan.forward->bands; ++band)
      for (int64_t i = 0; i < row.n; ++i)
        for (int64_t lane = 0, k = i * column.n + band * lanes; lane < lanes; ++lane, ++k)
          setLane(spectrum, band * row.n + i, lane,
                  {Real(re[k] / double(padded)), Real(im[k] / double(padded))});
    plan.n = n, plan.backward = backward, plan.chirp = chirp, plan.spectrum = spectrum;
    plan.workBytes += bytesOf(backward->bands * backward->bandPitch);
    return true;
  }

  const Level<Real> &level;
  const int64_t lanes;
  Arena &arena;
  FftCosts costs;
};

template <class Real, auto Method>
const SarFftPlan *build(const void *level, int64_t n, Arena &arena) {
  Planner<Real> planner(*static_cast<const Level<Real> *>(level), arena);
  return (planner.*Method)(n);
}

const SarFftPlan *plan(SarCall *call, PlanKey key) {
  // An empty transform is never run, but it may be planned.
  key.n = std::max<int64_t>(key.n, 1);
  const SarFftPlan *found = call->status == SarOk ? call->plans.get(key) : nullptr;
  if (!found)
    failAtOnce(call, SarOutOfMemory, key.n);
  return found;
}

} // namespace

template <class Real>
const SarFftPlan *planAcross(SarCall *call, const Level<Real> &level, int64_t n) {
  return plan(call, {build<Real, &Planner<Real>::across>, &level, n});
}
template <class Real>
const SarFftPlan *planAlong(SarCall *call, const Level<Real> &level, int64_t n) {
  return plan(call, {build<Real, &Planner<Real>::along>, &level, n});
}

template const SarFftPlan *planAcross(SarCall *, const Level<float> &, int64_t);
template const SarFftPlan *planAcross(SarCall *, const Level<double> &, int64_t);
template const SarFftPlan *planAlong(SarCall *, const Level<float> &, int64_t);
template const SarFftPlan *planAlong(SarCall *, const Level<double> &, int64_t);

} // namespace sar
