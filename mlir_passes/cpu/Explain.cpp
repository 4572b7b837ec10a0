// The plan in the user's terms. The kernel also gets the peak of its temporaries as an attribute.
#include "Passes.h"
#include "cpu/Corners.h"
#include "cpu/Memory.h"
#include "cpu/Schedule.h"
#include "cpu/Threads.h"
#include "support/Analysis.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace sar {
#define GEN_PASS_DEF_EXPLAIN
#include "Passes.h.inc"

namespace {

// A shorter line is part of what any sweep keeps in cache, and too little to count.
constexpr double CachedLineBytes = 1 << 20;

std::string formatBytes(double bytes) {
  for (StringRef unit : {"B", "KiB", "MiB"}) {
    if (bytes < 1024)
      return llvm::formatv("{0:F0} {1}", bytes, unit);
    bytes /= 1024;
  }
  return llvm::formatv("{0:F1} GiB", bytes);
}

std::string formatCount(ArrayRef<Extent> shape) {
  bool known = llvm::all_of(shape, [](Extent extent) { return extent.isStatic(); });
  return known ? std::to_string(int64_t(estimateCount(shape))) : "?";
}

struct Traffic {
  double read = 0, written = 0;
  bool inPlace = false;
};

// Each buffer counts once, or for as much of it as the sweep can touch.
Traffic trafficOf(SweepOp sweep) {
  auto touched = [&](Operation *op, Value buffer) {
    return estimateCount(domainOf(sweep)) * estimateCount(domainOf(op)) *
           bytesOf(elementOf(buffer));
  };
  llvm::MapVector<Value, double> reads;
  for (LoadOp load : loadsIn(sweep))
    if (isa<MemRefType>(load.getSource().getType()))
      reads[load.getSource()] += touched(enclosingArrayOp(load), load.getSource());
  Traffic traffic;
  for (auto [buffer, bytes] : reads)
    traffic.read += std::min(bytes, estimateBytes(buffer));
  for (EmitOp emit : sweep.getOps<EmitOp>()) {
    Value dest = sweep.getDests()[emit.getDest()];
    traffic.written += touched(emit, dest);
    traffic.inPlace |= reads.contains(dest);
  }
  return traffic;
}

// The long lines that wait in scratch to be stored over what they were read from, as in a shift.
double waitingBytes(SweepOp sweep) {
  double total = 0;
  for (EmitOp emit : sweep.getOps<EmitOp>()) {
    auto stored = yieldedBy(emit)[0].getDefiningOp<LoadOp>();
    auto line = stored ? stored.getSource().getDefiningOp<MapOp>() : MapOp();
    if (line && estimateBytes(line) > CachedLineBytes &&
        llvm::any_of(loadsIn(line, sweep.getDests()[emit.getDest()]),
                     [&](LoadOp load) { return !readsOwnPlace(load, emit); }))
      total += estimateBytes(line);
  }
  return total;
}

double peakTemporaryBytes(func::FuncOp kernel) {
  double live = 0, peak = 0;
  kernel.walk([&](Operation *op) {
    if (auto alloc = dyn_cast<AllocOp>(op))
      peak = std::max(peak, live += estimateBytes(alloc));
    else if (auto sweep = dyn_cast<SweepOp>(op))
      peak = std::max(peak, live + waitingBytes(sweep));
    else if (auto free = dyn_cast<FreeOp>(op); free && free.getBuffer().getDefiningOp<AllocOp>())
      live = std::max(0.0, live - estimateBytes(free.getBuffer()));
  });
  return peak;
}

std::string nameOf(Operation *op) {
  return TypeSwitch<Operation *, std::string>(op)
      .Case([](FftOp fft) { return int64_t(fft.getSign()) < 0 ? "fft" : "ifft"; })
      .Case([](ReduceOp reduce) { return "reduce " + reduce.getKind().str(); })
      .Case([](ScanOp scan) { return "scan " + scan.getKind().str(); })
      .Case<SortOp, ArgsortOp>([](auto) { return "sort"; })
      .Default([](Operation *) { return "map"; });
}

// Inside a helper, the line of the helper.
FileLineColLoc positionOf(Operation *op) {
  Location location = op->getLoc();
  while (auto call = dyn_cast<CallSiteLoc>(location))
    location = call.getCallee();
  return dyn_cast<FileLineColLoc>(location);
}

// Loads and index arithmetic say little about where the time goes.
bool computes(Operation *op) {
  auto isIndex = [](Type type) { return type.isInteger(64); };
  return isLineOp(op) ||
         (!isa<LoadOp>(op) && !op->getNumRegions() && !llvm::all_of(op->getResultTypes(), isIndex));
}

void printSteps(SweepOp sweep, raw_ostream &out) {
  using Line = std::pair<StringRef, unsigned>;
  std::set<Line> printed;
  for (Operation &op : *sweep.getBody()) {
    std::set<Line> lines;
    op.walk([&](Operation *inner) {
      if (FileLineColLoc position = positionOf(inner); position && computes(inner))
        lines.insert({position.getFilename(), position.getLine()});
    });
    for (const Line &line : lines)
      if (printed.insert(line).second || isLineOp(&op))
        out << llvm::formatv("  {0,-10} {1}:{2}\n", nameOf(&op), line.first, line.second);
  }
}

// How the lines lie in the first raster that they are taken from or put in.
StringRef directionOf(SweepOp sweep) {
  for (Operation &op : *sweep.getBody())
    for (const Access &access : accessesOf(&op)) {
      if (domainOf(&op).empty() || access.indices.size() < 2)
        continue;
      auto isAlong = [&](Value index) { return dependsOn(index, indicesOf(&op)[0]); };
      if (llvm::count_if(access.indices, isAlong) == 1)
        return isAlong(access.indices.back())               ? "rows"
               : isAlong(access.indices.drop_back().back()) ? "columns"
                                                            : "lines";
    }
  return "lines";
}

void printSweep(SweepOp sweep, unsigned number, raw_ostream &out) {
  Shape longest;
  for (Operation &op : *sweep.getBody())
    if (isArrayOp(&op) && estimateCount(domainOf(&op)) > estimateCount(longest))
      longest = domainOf(&op);

  Traffic traffic = trafficOf(sweep);
  std::string lines = formatCount(domainOf(sweep)) + " " + directionOf(sweep).str();
  out << llvm::formatv("\nsweep {0}: {1} of {2}{3}; reads {4}, writes {5}{6}\n", number,
                       sweep.getExtents().empty() ? "one line" : lines, formatCount(longest),
                       sweep->getParentOfType<LoopLikeOpInterface>() ? ", in a loop" : "",
                       formatBytes(traffic.read), formatBytes(traffic.written),
                       traffic.inPlace ? " in place" : "");
  printSteps(sweep, out);
}

// The loops that did not become sweeps.
void printLoops(func::FuncOp kernel, raw_ostream &out) {
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    bool isFallback = op->hasAttr(FallbackAttr), threaded = loop && isThreadable(loop);
    StringRef manner = isFallback ? "without sweeps if its rows are short or an index is negative"
                       : threaded ? "shared among threads"
                                  : "in order";
    if (FileLineColLoc position = positionOf(op); position && isa<LoopLikeOpInterface>(op))
      out << llvm::formatv("\nloop, {0}: {1}:{2}\n", manner, position.getFilename().strref(),
                           position.getLine());
    return isFallback || threaded || isa<SweepOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
}

struct Explain : impl::ExplainBase<Explain> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    SmallVector<SweepOp> sweeps = opsIn<SweepOp>(kernel);
    double traffic = 0, parameters = 0, temporaries = peakTemporaryBytes(kernel);
    auto bytes = int64_t(std::min(temporaries, 0x1p62));
    kernel->setAttr("sar.temporary_bytes", OpBuilder(kernel).getI64IntegerAttr(bytes));
    for (SweepOp sweep : sweeps)
      traffic += trafficOf(sweep).read + trafficOf(sweep).written;
    for (Value parameter : kernel.getArguments())
      parameters += isa<MemRefType>(parameter.getType()) ? estimateBytes(parameter) : 0;

    // Beside sweeps over rasters, work on one line is set-up.
    auto isOneLine = [](SweepOp sweep) { return sweep.getExtents().empty(); };
    size_t setUp = llvm::all_of(sweeps, isOneLine) ? 0 : llvm::count_if(sweeps, isOneLine);
    if (setUp)
      llvm::erase_if(sweeps, isOneLine);

    raw_ostream &out = llvm::outs();
    out << sweeps.size() << (sweeps.size() == 1 ? " sweep" : " sweeps");
    if (setUp)
      out << ", and " << setUp << (setUp == 1 ? " step" : " steps") << " of set-up on single lines";
    out << llvm::formatv("\nmemory traffic (modelled): {0}\n", formatBytes(traffic));
    out << llvm::formatv(
        "peak memory (modelled): {0} of arguments and results, {1} of temporaries\n",
        formatBytes(parameters), formatBytes(temporaries));
    for (auto [number, sweep] : llvm::enumerate(sweeps))
      printSweep(sweep, number + 1, out);
    printLoops(kernel, out);
    out.flush();
  }
};

} // namespace
} // namespace sar
