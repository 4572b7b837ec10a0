// A strip of long columns is far beyond the caches of one core. So a transform of n rows becomes
// `radix` transforms of n / radix, each of the rows with one residue, and one stage of butterflies
// between them. That stage joins only a band of `radix` rows, and moves to the sweep over rows next
// door, which has those in cache anyway.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_SHORTENCOLUMNS
#include "Passes.h.inc"

namespace {

// A strip of shorter columns stays in L3, and shorter rows may be transformed side by side.
constexpr int64_t ShortestColumn = 8192, ShortestRow = 1024;
// Best first. A greater one makes columns shorter, but a band larger, and its legs outnumber the
// registers.
constexpr int64_t Radices[] = {8, 9, 10, 7, 6, 5, 4};

int64_t radixFor(int64_t rows) {
  auto *radix = llvm::find_if(Radices, [&](int64_t radix) { return rows % radix == 0; });
  return rows >= ShortestColumn && radix != std::end(Radices) ? *radix : 1;
}

// An index that is `by` beyond a position, and may wrap round at the end of its line.
struct Shift {
  int64_t by;
  bool wraps;
};

std::optional<Shift> shiftOf(Value index, Value position, int64_t length) {
  auto wrap = index.getDefiningOp<arith::SelectOp>();
  auto [base, by] = asShifted(wrap ? wrap.getTrueValue() : index);
  if (base != position || by < 0 || by >= length)
    return std::nullopt;
  if (!wrap)
    return Shift{by, false};
  auto test = wrap.getCondition().getDefiningOp<arith::CmpIOp>();
  bool rolls = test && test.getPredicate() == arith::CmpIPredicate::slt &&
               test.getLhs() == wrap.getTrueValue() &&
               getConstantIntValue(test.getRhs()) == length &&
               asShifted(wrap.getFalseValue()) == std::pair(position, by - length);
  return rolls ? std::optional(Shift{by, true}) : std::nullopt;
}

Value shifted(Builder &b, Value position, Shift shift, int64_t length) {
  Value moved = b.add(position, shift.by);
  if (!shift.wraps || !shift.by)
    return moved;
  return b.select(b.less(moved, b.index(length)), moved, b.add(position, shift.by - length));
}

// Whether `sweep` may be about to overwrite an input, which saves a plane.
bool worksInPlace(SweepOp sweep) {
  return llvm::any_of(loadsIn(sweep), [&](LoadOp load) {
    Value source = load.getSource();
    bool isArgument =
        isa<BlockArgument>(source) && isa<func::FuncOp>(source.getParentBlock()->getParentOp());
    return llvm::is_contained(sweep.getDests(), source) ||
           (!isArgument && llvm::is_contained(sweep.getResultTypes(), source.getType()));
  });
}

// Whether the lines of `sweep` are as many as `lines`, and may run in any order.
bool hasFreeLines(SweepOp sweep, Extent lines) {
  return sweep && domainOf(sweep) == Shape{lines} && lines.isStatic() && !canFail(sweep) &&
         llvm::all_of(sweep.getOps<EmitOp>(), [](EmitOp emit) { return emit.getUnique(); });
}

// Whether `op` reads or writes a raster along its rows, where a residue would be a gather.
bool walksRows(Operation *op, Value line) {
  DenseSet<Value> byLine = dependentsOf(line), bySample = dependentsOf(indicesOf(op)[0]);
  auto walks = [&](ValueRange place) {
    auto isOf = [](const DenseSet<Value> &set) { return [&](Value x) { return set.contains(x); }; };
    return std::any_of(llvm::find_if(place, isOf(byLine)), place.end(), isOf(bySample));
  };
  return (isa<EmitOp>(op) && walks(placeOf(op))) ||
         llvm::any_of(loadsIn(op), [&](LoadOp load) { return walks(load.getIndices()); });
}

// A sweep that reads each column, transforms it, perhaps filters it and transforms it again, and
// writes it.
struct Columns {
  SweepOp sweep;
  SmallVector<Operation *> ops; // a map, then pairs of an FFT and its one reader
  int64_t rows, radix;

  static std::optional<Columns> of(SweepOp sweep) {
    if (!sweep || sweep.getExtents().size() != 1 || !hasFreeLines(sweep, domainOf(sweep)[0]))
      return std::nullopt;
    auto ops = llvm::filter_to_vector(llvm::make_pointer_range(*sweep.getBody()), isArrayOp);
    if ((ops.size() != 3 && ops.size() != 5) || !isa<MapOp>(ops[0]) || !isa<EmitOp>(ops.back()))
      return std::nullopt;
    for (size_t i = 1; i < ops.size(); i += 2)
      if (!isa<FftOp>(ops[i]) || soleUser(ops[i - 1]->getResult(0)) != ops[i] ||
          domainOf(ops[i]) != domainOf(ops[0]) || soleUser(ops[i]->getResult(0)) != ops[i + 1])
        return std::nullopt;
    Shape length = domainOf(ops.back());
    if (!domainOf(ops[0])[0].isStatic() || length.empty() || !length[0].isStatic())
      return std::nullopt;
    int64_t rows = domainOf(ops[0])[0].getSize(), radix = radixFor(rows);
    auto turns = [&](Operation *op) { return !isLineOp(op) && walksRows(op, indicesOf(sweep)[0]); };
    if (radix == 1 || llvm::any_of(ops, turns))
      return std::nullopt;
    return Columns{sweep, ops, rows, radix};
  }

  bool filters() const { return ops.size() > 3; }
  std::optional<Shift> shiftIn(Operation *op, LoadOp load) const {
    return shiftOf(load.getIndices()[0], indicesOf(op)[0], rows);
  }

  // Whether the reader of the first FFT needs only the samples with its own residue.
  bool keepsResidues() const {
    return llvm::all_of(loadsIn(ops[2], ops[1]->getResult(0)), [&](LoadOp load) {
      std::optional<Shift> shift = shiftIn(ops[2], load);
      return shift && shift->by % radix == 0;
    });
  }

  // The load of an op that only copies a whole column, rolled or scaled at most.
  LoadOp copiedBy(Operation *op) const {
    Value value = yieldedBy(op)[0];
    if (auto scale = value.getDefiningOp<ScaleOp>(); scale && isOutside(scale.getFactor(), op))
      value = scale.getValue();
    auto load = value.getDefiningOp<LoadOp>();
    if (!load || loadsIn(op) != SmallVector{load} || domainOf(op)[0] != rows ||
        load.getIndices().empty() || shapeOf(load.getSource())[0] != rows)
      return {};
    return shiftIn(op, load) ? load : LoadOp();
  }

  // The plane that the columns are copied from.
  Value input() const {
    LoadOp load = copiedBy(ops[0]);
    if (!load || load.getIndices().size() != 2 ||
        dependentsOf(indicesOf(ops[0])[0]).contains(load.getIndices()[1]))
      return {};
    return load.getSource().hasOneUse() ? load.getSource() : Value();
  }

  // And the one that they are copied to.
  Value output() {
    Operation *emit = ops.back();
    bool fills = llvm::equal(placeOf(emit), concat(indicesOf(emit), indicesOf(sweep))) &&
                 sweep.getDests()[0].getDefiningOp<EmptyOp>();
    return fills && copiedBy(emit) ? sweep.getResult(0) : Value();
  }
};

// Writes the sweep that replaces one over columns. Its lines are the residues of each column.
class Shortener {
public:
  // Where they meet a sweep over rows, `bands` are the butterflies that it has taken over.
  Shortener(Columns columns, ButterfliesOp before, ButterfliesOp after)
      : columns(columns), before(before), after(after), b(columns.sweep),
        length(columns.rows / columns.radix) {}

  void replace() {
    SweepOp old = columns.sweep;
    Value twiddlesIn = before ? twiddles(columns.ops.front(), before) : Value();
    Value twiddlesOut = after ? twiddles(columns.ops.back(), after) : Value();
    SweepOp sweep =
        b.sweep({columns.radix, domainOf(old)[0]}, old.getDests(), [&](ValueRange line) {
          residue = line[0];
          mapping.map(indicesOf(old)[0], line[1]);
          for (Operation &op : old.getBody()->without_terminator()) {
            b.setLoc(op.getLoc());
            if (!isArrayOp(&op))
              b.clone(op, mapping);
            else if (auto fft = dyn_cast<FftOp>(op))
              mapping.map(fft.getResult(), b.lineOpLike(fft, mapping.lookup(fft.getInput()), 0));
            else if (&op == columns.ops.front() && before)
              rewrite(&op, [&](Value position) { return fromBands(&op, position, twiddlesIn); });
            else if (&op == columns.ops.back() && after)
              rewrite(&op, [&](Value position) { return toBands(&op, position, twiddlesOut); });
            else
              rewrite(&op, [&](Value position) { return atResidue(&op, position); });
          }
        });
    old->replaceAllUsesWith(sweep);
    old.erase();
  }

private:
  Shift shiftOfCopy(Operation *copy) { return *columns.shiftIn(copy, columns.copiedBy(copy)); }
  Value rolled(Operation *copy, Value position) {
    return shifted(b, position, {shiftOfCopy(copy).by % length, true}, length);
  }
  Value rowOf(ButterfliesOp bands, Value band) {
    return bands.getApart() == 1 ? b.add(b.mul(band, columns.radix), residue)
                                 : b.add(band, b.mul(residue, length));
  }

  // For each residue and position of `copy`. They follow the stage, or lead to it.
  Value twiddles(Operation *copy, ButterfliesOp bands) {
    Type element = cast<ComplexType>(yieldedBy(copy)[0].getType()), real = b.getF64Type();
    int64_t by = shiftOfCopy(copy).by;
    return b
        .sweep({columns.radix}, b.empty({columns.radix, length}, element),
               [&](ValueRange line) {
                 b.emit({length}, 0, /*unique=*/true, [&](ValueRange at) {
                   Value row = isa<EmitOp>(copy) ? b.add(at[0], by)
                                                 : b.add(rolled(copy, at[0]), columns.rows - by);
                   Value step = b.rem(b.mul(line[0], row), b.index(columns.rows));
                   Value halfTurns = b.create<arith::DivFOp>(
                       b.create<arith::SIToFPOp>(real, step),
                       b.real(real, int64_t(bands.getSign()) * columns.rows / 2.0));
                   Value root = b.create<PhasorOp>(ComplexType::get(real), halfTurns, true);
                   return concat(b.createOrFold<CastOp>(element, root), line, at);
                 });
               })
        .getResult(0);
  }

  void rewrite(Operation *op, function_ref<Values(Value)> body) {
    if (isa<MapOp>(op)) {
      Value line = op->getResult(0);
      auto element = [&](ValueRange at) { return body(at[0])[0]; };
      return mapping.map(line, b.map({length}, elementOf(line), element).getResult());
    }
    // A crop may leave one residue fewer samples than another.
    int64_t total = domainOf(op)[0].getSize();
    Extent count = total / columns.radix;
    if (total % columns.radix)
      count = Extent::of(
          b.div(b.sub(b.index(total + columns.radix - 1), residue), b.index(columns.radix)));
    b.emit({count}, 0, /*unique=*/true, [&](ValueRange at) { return body(at[0]); });
  }

  // What `op` yields at `position`, if each of its loads from `source` is from the row `rowFor` it.
  Values evaluate(Operation *op, Value position, Value source, function_ref<Value(LoadOp)> rowFor) {
    SmallVector<LoadOp> loads = source ? loadsIn(op, source) : SmallVector<LoadOp>();
    Values rows = llvm::map_to_vector<4>(loads, rowFor);
    Values yielded = b.evaluate(op, position, mapping);
    if (source)
      for (auto [copy, row] : llvm::zip_equal(
               loadsIn(b.getBlock()->getParentOp(), mapping.lookupOrDefault(source)), rows))
        copy.getIndicesMutable()[0].set(row);
    return yielded;
  }

  Value twiddled(Value value, Value table, Value position) {
    return b.create<complex::MulOp>(value, b.load(table, {residue, position}));
  }

  Values fromBands(Operation *map, Value position, Value table) {
    auto row = [&](LoadOp) { return rowOf(before, rolled(map, position)); };
    return {twiddled(evaluate(map, position, columns.input(), row)[0], table, position)};
  }

  Values toBands(Operation *emit, Value position, Value table) {
    Value spectrum = columns.copiedBy(emit).getSource();
    Values yielded =
        evaluate(emit, position, spectrum, [&](LoadOp) { return rolled(emit, position); });
    return {twiddled(yielded[0], table, position), rowOf(after, position), yielded[2]};
  }

  Values atResidue(Operation *op, Value position) {
    Value spectrum = op == columns.ops[0] ? Value() : columns.ops[1]->getResult(0);
    return evaluate(op, b.add(b.mul(position, columns.radix), residue), spectrum, [&](LoadOp load) {
      Shift shift = *columns.shiftIn(op, load);
      return shifted(b, position, {shift.by / columns.radix, shift.wraps}, length);
    });
  }

  Columns columns;
  ButterfliesOp before, after;
  Builder b;
  int64_t length;
  Value residue;
  IRMapping mapping;
};

// The rows of a band are n / radix apart. A plane has them so too, unless they are `gathered` next
// to one another. A sweep can work in place only if it has the same order on both sides, and the
// side with the residues counts as gathered.
class Neighbours {
public:
  // From last to first, since the end of a chain decides the order of its planes.
  void shorten(Columns columns) {
    SweepOp reader = readerOf(columns), writer = writerOf(columns);
    bool isGathered = gathered.contains(reader);
    if (columns.filters()) {
      if (reader && writer && !isGathered)
        Shortener(columns, finishIn(writer, columns), beginIn(reader, columns)).replace();
    } else if (reader && (isGathered || !worksInPlace(columns.sweep))) {
      Shortener(columns, {}, beginIn(reader, columns)).replace();
    } else if (writer && canGather(writer)) {
      gather(writer, columns);
      Shortener(columns, finishIn(writer, columns), {}).replace();
    }
  }

private:
  Value rowIn(SweepOp sweep) const { return gathered.lookup_or(sweep, indicesOf(sweep)[0]); }

  static bool takesBands(SweepOp sweep, Value plane) {
    return hasFreeLines(sweep, shapeOf(plane)[0]) && sweep.getOps<ScanOp>().empty() &&
           shapeOf(plane)[1].isStatic() && shapeOf(plane)[1].getSize() >= ShortestRow &&
           llvm::any_of(sweep.getOps<FftOp>(),
                        [](FftOp fft) { return domainOf(fft)[0].estimate() >= ShortestRow; });
  }

  // The sweep that takes the result of `columns`, a row at a time.
  SweepOp readerOf(Columns columns) const {
    Value plane = columns.output();
    auto sweep = dyn_cast_or_null<SweepOp>(plane ? soleUser(plane) : nullptr);
    if (!sweep || shapeOf(plane)[0] != columns.rows || !takesBands(sweep, plane))
      return {};
    bool readsOwnRow = llvm::all_of(plane.getUsers(), [&](Operation *user) {
      return isa<LoadOp>(user) && cast<LoadOp>(user).getIndices()[0] == rowIn(sweep);
    });
    return readsOwnRow ? sweep : SweepOp();
  }

  static EmitOp emitOf(Value plane) {
    auto emits = plane.getDefiningOp<SweepOp>().getOps<EmitOp>();
    return *llvm::find_if(emits, [&](EmitOp emit) {
      return emit.getDest() == cast<OpResult>(plane).getResultNumber();
    });
  }

  // And the one that makes its input so.
  SweepOp writerOf(Columns columns) const {
    Value plane = columns.input();
    auto sweep = plane ? plane.getDefiningOp<SweepOp>() : SweepOp();
    if (!sweep || sweep->getBlock() != columns.sweep->getBlock() || !takesBands(sweep, plane) ||
        !columns.keepsResidues())
      return {};
    EmitOp emit = emitOf(plane);
    bool fillsOwnRow = placeOf(emit)[0] == rowIn(sweep) &&
                       sweep.getDests()[emit.getDest()].getDefiningOp<EmptyOp>();
    return fillsOwnRow && sweep.getOps<ButterfliesOp>().empty() ? sweep : SweepOp();
  }

  // Whether that costs no plane: what it overwrites will be gathered too.
  bool canGather(SweepOp sweep) const {
    return !worksInPlace(sweep) || llvm::any_of(loadsIn(sweep), [&](LoadOp load) {
      std::optional<Columns> source = Columns::of(load.getSource().getDefiningOp<SweepOp>());
      return source && !source->filters() && readerOf(*source) == sweep;
    });
  }

  void gather(SweepOp sweep, const Columns &columns) {
    Builder b(&sweep.getBody()->front());
    Value place = indicesOf(sweep)[0], radix = b.index(columns.radix);
    auto uses = llvm::to_vector(llvm::make_pointer_range(place.getUses()));
    Value row =
        b.add(b.div(place, radix), b.mul(b.rem(place, radix), columns.rows / columns.radix));
    for (OpOperand *use : uses)
      use->set(row);
    gathered[sweep] = row;
  }

  ButterfliesOp addStage(SweepOp sweep, const Columns &columns, Operation *fft, Value plane,
                         IntegerAttr dest) {
    return Builder(sweep.getBody()->getTerminator())
        .create<ButterfliesOp>(plane, dest, columns.radix,
                               gathered.contains(sweep) ? 1 : columns.rows / columns.radix,
                               cast<FftOp>(fft).getSign());
  }

  // The reader begins with the last stage of the columns' FFT.
  ButterfliesOp beginIn(SweepOp reader, Columns columns) {
    Value plane = columns.output();
    for (LoadOp load : loadsIn(reader, plane))
      load.getIndicesMutable()[0].set(indicesOf(reader)[0]);
    return addStage(reader, columns, columns.ops.end()[-2], plane, {});
  }

  // The writer finishes with the first.
  ButterfliesOp finishIn(SweepOp writer, const Columns &columns) {
    EmitOp emit = emitOf(columns.input());
    emit.getBody()->getTerminator()->setOperand(1, indicesOf(writer)[0]);
    return addStage(writer, columns, columns.ops[1], {}, emit.getDestAttr());
  }

  // For each sweep over gathered planes, the row of the raster that its index stands for.
  DenseMap<Operation *, Value> gathered;
};

struct ShortenColumns : impl::ShortenColumnsBase<ShortenColumns> {
  void runOnOperation() override {
    Neighbours neighbours;
    SmallVector<SweepOp> sweeps = opsIn<SweepOp>(getOperation());
    for (SweepOp sweep : llvm::reverse(sweeps))
      if (std::optional<Columns> columns = Columns::of(sweep))
        neighbours.shorten(*columns);
  }
};

} // namespace
} // namespace sar
