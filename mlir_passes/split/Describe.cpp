// The steps of a kernel in JSON. sarjit/scaling/steps.py says what each field means.
#include "split/Step.h"

#include "support/Analysis.h"
#include "llvm/Support/JSON.h"

namespace sar {
namespace {

using llvm::json::Array;
using llvm::json::Object;

// The file, line and column of `op`, and then of each call that led there.
Array positionsOf(Operation *op) {
  Array positions;
  op->getLoc()->walk([&](Location part) {
    if (auto place = dyn_cast<FileLineColLoc>(part))
      positions.push_back(
          Array{llvm::json::fixUTF8(place.getFilename()), place.getLine(), place.getColumn()});
    return WalkResult::advance();
  });
  return positions;
}

Array pairsOf(ArrayRef<Span> spans) {
  Array pairs;
  for (Span span : spans)
    pairs.push_back(Array{span.first, span.count});
  return pairs;
}

class Describer {
public:
  Object run(func::FuncOp kernel, ArrayRef<Step> steps) {
    findNeeded(kernel.front(), steps);
    Object body = region(kernel.front(), steps);
    Array strides, writes;
    for (unsigned k : llvm::seq(kernel.getNumArguments())) {
      auto given = kernel.getArgAttrOfType<DenseI64ArrayAttr>(k, StridesAttr);
      strides.push_back(given ? Array(given.asArrayRef()) : llvm::json::Value(nullptr));
    }
    for (unsigned k : llvm::seq(kernel.getNumResults())) {
      auto argument = kernel.getResultAttrOfType<IntegerAttr>(k, WritesAttr);
      writes.push_back(argument ? llvm::json::Value(argument.getInt()) : nullptr);
    }
    return Object{{"body", std::move(body)},
                  {"types", std::move(types)},
                  {"strides", std::move(strides)},
                  {"writes", std::move(writes)}};
  }

  // A value that passes between steps, but whose size is not known.
  Value unsized;

private:
  void findNeeded(Block &block, ArrayRef<Step> steps) {
    needed.insert_range(block.getTerminator()->getOperands());
    for (const Step &step : steps) {
      for (const Piece &piece : step.reads) {
        needed.insert(piece.value);
        if (piece.carriedFrom)
          needed.insert(piece.carriedFrom);
      }
      for (auto [number, inner] : llvm::enumerate(step.regions)) {
        needed.insert_range(step.ops[0]->getOperands());
        findNeeded(step.ops[0]->getRegion(number).front(), inner);
      }
    }
  }

  int64_t numberOf(Value value) {
    if (numbers.try_emplace(value, types.size()).second) {
      auto tensor = dyn_cast<ShapedType>(value.getType());
      if (tensor && !tensor.hasStaticShape() && !unsized)
        unsized = value;
      std::string element;
      llvm::raw_string_ostream(element) << getElementTypeOrSelf(value);
      types.push_back(Array{Array(tensor ? tensor.getShape() : ArrayRef<int64_t>()), element});
    }
    return numbers[value];
  }

  Array numbersOf(ValueRange values) {
    return Array(llvm::map_range(values, [&](Value value) { return numberOf(value); }));
  }

  Object region(Block &block, ArrayRef<Step> steps) {
    Array arguments = numbersOf(block.getArguments()), described;
    for (const Step &step : steps)
      if (!step.regions.empty())
        described.push_back(control(step));
      else if (std::optional<Object> work = slabs(step))
        described.push_back(std::move(*work));
    return Object{{"arguments", std::move(arguments)},
                  {"steps", std::move(described)},
                  {"results", numbersOf(block.getTerminator()->getOperands())}};
  }

  Object control(const Step &step) {
    Operation *op = step.ops[0];
    Array regions;
    for (auto [number, inner] : llvm::enumerate(step.regions))
      regions.push_back(region(op->getRegion(number).front(), inner));
    return Object{{"kind", op->getName().stripDialect()},
                  {"operands", numbersOf(op->getOperands())},
                  {"regions", std::move(regions)},
                  {"results", numbersOf(op->getResults())}};
  }

  std::optional<Object> slabs(const Step &step) {
    Values written;
    bool guards = false, callsBack = false;
    for (Operation *op : step.ops) {
      llvm::append_range(written, llvm::make_filter_range(op->getResults(), [&](Value result) {
                           return needed.contains(result);
                         }));
      guards |= canFail(op) && (!isArrayOp(op) || op->use_empty()) && op != step.reduction;
      callsBack |= !opsIn<CallbackOp>(op).empty();
    }
    if (step.partials)
      written.push_back(step.partials);
    if (written.empty() && !guards && !callsBack)
      return std::nullopt;

    Array reads, writes, kernels{outline(step, written, step.count)};
    if (int64_t rest = step.lines % step.count)
      kernels.push_back(outline(step, written, rest));
    for (const Piece &piece : step.reads)
      reads.push_back(read(piece, step));
    for (Value value : written) {
      std::optional<unsigned> axis;
      if (value == step.partials || step.axisOf.contains(value))
        axis = step.axisOf.lookup(value);
      writes.push_back(Object{{"value", numberOf(value)},
                              {"axis", axis},
                              {"lines", value == step.partials ? 1 : step.count}});
    }
    return Object{{"lines", step.lines},           {"count", step.count},
                  {"reads", std::move(reads)},     {"writes", std::move(writes)},
                  {"kernels", std::move(kernels)}, {"guards", guards},
                  {"calls_back", callsBack},       {"positions", positionsOf(step.ops.back())}};
  }

  Object read(const Piece &piece, const Step &step) {
    return Object{{"value", numberOf(piece.value)},
                  {"box", pairsOf(piece.box)},
                  {"shape", Array(piece.shape(step.count))},
                  {"axis", piece.axis},
                  {"windows", pairsOf(piece.windows)},
                  {"in_step", piece.inStep},
                  {"carried_from",
                   piece.carriedFrom ? std::optional(numberOf(piece.carriedFrom)) : std::nullopt}};
  }

  DenseSet<Value> needed;
  DenseMap<Value, int64_t> numbers;
  Array types;
};

} // namespace

void describe(func::FuncOp kernel, ArrayRef<Step> steps, raw_ostream &out) {
  Describer describer;
  Object description = describer.run(kernel, steps);
  if (Value value = describer.unsized) {
    Operation *maker = value.getDefiningOp();
    return describe({maker ? maker : value.getParentBlock()->getParentOp(), "unsized"}, out);
  }
  out << llvm::json::Value(std::move(description)) << "\n";
}

void describe(const Refusal &refusal, raw_ostream &out) {
  out << llvm::json::Value(Object{{"refusal", refusal.reason},
                                  {"bytes", refusal.bytes},
                                  {"positions", positionsOf(refusal.op)}})
      << "\n";
}

} // namespace sar
