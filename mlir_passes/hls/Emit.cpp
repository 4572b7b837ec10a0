// Prints a design as Vitis C++. A line `//@ n` stands for source position n of the description.
#include "hls/Describe.h"
#include "hls/Expressions.h"
#include "hls/Passes.h"
#include "mlir/IR/Verifier.h"
#include "support/Analysis.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

namespace sar::hls {
#define GEN_PASS_DEF_EMIT
#include "HlsPasses.h.inc"

namespace {

using std::to_string;

// An expression with one use goes into its user up to this length, which keeps lines readable.
constexpr size_t LongestInlined = 36;
constexpr size_t ValuesInLine = 10;
// What an AXI master is built for. A burst of 64 beats of 512 bits is AXI's limit of 4 KiB.
constexpr int64_t LongestBurst = 64, OutstandingBursts = 16, MemoryLatency = 64;
// RAMs and FIFOs up to this depth are made of look-up tables, where a block would be wasted.
constexpr int64_t DeepestLutram = 64;

// Initial values in braces, which are empty for zeros.
std::string initialiser(std::optional<ElementsAttr> values) {
  auto all = values ? llvm::to_vector(values->getValues<Attribute>()) : SmallVector<Attribute>();
  if (values && !values->getShapedType().getRank())
    return literal(all[0]).text;
  if (!values || matchPattern(*values, m_Zero()) || matchPattern(*values, m_PosZeroFloat()))
    return "{}";
  std::string text;
  for (auto [number, value] : llvm::enumerate(all))
    text += (!number ? "" : number % ValuesInLine ? ", " : ",\n      ") + literal(value).text;
  return "{" + text + "}";
}

class Emitter {
public:
  Emitter(Describer &describer, int64_t uramDepth) : describer(describer), uramDepth(uramDepth) {}

  std::string source, signature;
  bool failed = false;

  void emitTop(func::FuncOp top) {
    for (Value port : top.getArguments())
      define(port, portField(port, "name").str());
    top.walk([&](Operation *op) {
      if (isa<FifoOp, BufferOp>(op))
        define(op->getResult(0), nameIn(op));
    });
    SetVector<Value> ports(top.args_begin(), top.args_end());
    signature = function(top, top.getName().str(), ports, [&] {
      interfaces(top);
      auto work = llvm::filter_to_vector(llvm::make_pointer_range(top.front().without_terminator()),
                                         std::not_fn(llvm::IsaPred<arith::ConstantOp>));
      // A free-running region must be the top function itself.
      soleRegion = work.size() == 1 ? dyn_cast<DataflowOp>(work[0]) : nullptr;
      pipeline(top);
      block(top.front());
      ignore(top.getArguments());
    });
  }

private:
  struct Function {
    std::string text;
    int depth = 1, counter = 0;
    llvm::StringSet<> names;
    std::set<std::pair<StringRef, unsigned>> quoted;
  };

  void line(const Twine &text) {
    current.text += std::string(2 * current.depth, ' ') + text.str() + "\n";
  }
  void pragma(const Twine &text) { current.text += "#pragma HLS " + text.str() + "\n"; }
  void braces(const Twine &head, function_ref<void()> body) {
    line(head + " {");
    ++current.depth;
    body();
    --current.depth;
    line("}");
  }

  std::string text(Value value) { return expressions[value].text; }
  void define(Value value, const std::string &name) {
    expressions[value] = {name};
    named.insert(name);
  }
  std::string fresh(StringRef hint = "") {
    std::string name = hint.str();
    for (int copy = 2; name.empty() || named.contains(name) || !current.names.insert(name).second;)
      name = hint.empty() ? "v" + to_string(current.counter++) : (hint + "_" + Twine(copy++)).str();
    return name;
  }
  std::string variable(Value value, const std::string &initial, StringRef qualifier = "",
                       StringRef hint = "") {
    std::string name = fresh(hint);
    line(qualifier + declaration(value.getType(), name) + " = " + initial + ";");
    expressions[value] = {name};
    return name;
  }
  void ignore(ValueRange values) {
    for (Value value : values)
      if (value.use_empty())
        line("(void)" + text(value) + ";");
  }

  void quote(Operation *op) {
    auto positions = positionsOf(op->getLoc());
    if (!positions.empty() &&
        current.quoted.emplace(positions[0].getFilename(), positions[0].getLine()).second)
      line("//@ " + Twine(describer.numberOf(op->getLoc())));
  }

  // Adds a function to the source, and returns its signature.
  std::string function(Operation *scope, const std::string &name,
                       const SetVector<Value> &parameters, function_ref<void()> body) {
    Function outer = std::exchange(current, {});
    SmallVector<std::string> declared;
    for (Value value : parameters) {
      current.names.insert(text(value));
      bool isConstant = isa<MemRefType>(value.getType()) && !writes(scope, value);
      declared.push_back(
          (isConstant ? "const " : "") +
          declaration(value.getType(), text(value), isa<MemRefType, StreamType>(value.getType())));
    }
    std::string head = "void " + name + "(" + (declared.empty() ? "" : "\n    ") +
                       llvm::join(declared, ",\n    ") + ")";
    body();
    source += "\n//@ " + to_string(describer.numberOf(scope->getLoc())) + "\n" +
              (isa<func::FuncOp>(scope) ? "" : "static ") + head + " {\n" + current.text + "}\n";
    current = std::move(outer);
    return head;
  }

  void outline(Operation *scope, function_ref<void()> body) {
    SetVector<Value> captures = capturesOf(scope);
    function(scope, nameIn(scope), captures, [&] {
      pragma("INLINE off");
      body();
    });
    auto arguments = llvm::map_range(captures, [&](Value value) { return text(value); });
    line(nameIn(scope) + "(" + llvm::join(arguments, ", ") + ");");
  }

  void interfaces(func::FuncOp top) {
    for (Value port : top.getArguments()) {
      std::string mode = portField(port, "mode").str(), name = " port=" + text(port);
      auto memory = dyn_cast<MemRefType>(port.getType());
      if (memory && memory.getRank() > 1)
        pragma("AGGREGATE variable=" + text(port));
      if (isDram(port)) {
        pragma("INTERFACE m_axi" + name + " bundle=" + portField(port, "bundle") +
               " offset=slave depth=" + Twine(std::max<int64_t>(memory.getDimSize(0), 1)) +
               " latency=" + Twine(MemoryLatency) + " max_read_burst_length=" +
               Twine(LongestBurst) + " max_write_burst_length=" + Twine(LongestBurst) +
               " num_read_outstanding=" + Twine(OutstandingBursts) +
               " num_write_outstanding=" + Twine(OutstandingBursts));
        mode = "s_axilite";
      }
      pragma("INTERFACE " + mode + name + (mode == "bram" ? " storage_type=ram_2p" : ""));
    }
    auto control = top->getAttrOfType<StringAttr>(ControlAttr);
    pragma("INTERFACE " + (control ? control.getValue() : "ap_ctrl_hs") + " port=return");
    if (llvm::any_of(top.getArguments(), [](Value port) {
          return isDram(port) || portField(port, "mode") == "s_axilite";
        }))
      pragma("INTERFACE s_axilite port=return");
  }

  void pipeline(Operation *op, const std::string &isFirst = "false") {
    if (op->hasAttr(UnrollAttr))
      return pragma("UNROLL");
    // A pipeline that stalls with results inside it could starve the process that it waits for.
    bool flushes = !opsIn<PopOp>(op).empty() && !opsIn<PushOp>(op).empty();
    if (op->hasAttr(PipelineAttr))
      pragma("PIPELINE II=" + Twine(numberIn(op, IntervalAttr, 1)) + (flushes ? " style=flp" : ""));
    else if (op->hasAttr(IdAttr))
      pragma("PIPELINE off");
    if (op->hasAttr(IdAttr) && (isa<ProcessOp>(op) || op->getParentOfType<ProcessOp>()))
      line("SAR_STEP(" + Twine(numberIn(op, IdAttr)) + ", " + isFirst + ");");
  }

  // Assigns all at once, since one target may be another's source.
  void assign(ValueRange targets, ValueRange sources) {
    SmallVector<std::string> texts;
    for (auto [number, source] : llvm::enumerate(sources)) {
      texts.push_back(text(source));
      if (llvm::is_contained(targets.take_front(number), source))
        line("const auto " + (texts.back() = fresh()) + " = " + text(source) + ";");
    }
    for (auto [target, source] : llvm::zip(targets, texts))
      if (text(target) != source)
        line(text(target) + " = " + source + ";");
  }

  static StringRef hintOf(Operation *loop, unsigned number) {
    auto hints = loop->getAttrOfType<ArrayAttr>(NamesAttr);
    return hints && number < hints.size() ? cast<StringAttr>(hints[number]).getValue() : "";
  }

  void emit(scf::ForOp loop) {
    for (auto [number, carried] : llvm::enumerate(loop.getRegionIterArgs())) {
      std::string initial = text(loop.getInitArgs()[number]);
      expressions[loop.getResult(number)] = {
          variable(carried, initial, "", hintOf(loop, number + 1))};
    }
    std::string counter = fresh(hintOf(loop, 0)), step = text(loop.getStep());
    std::string from = expressions[loop.getLowerBound()].operand();
    expressions[loop.getInductionVar()] = {counter};
    braces("for (int64_t " + counter + " = " + from + "; " + counter + " < " +
               expressions[loop.getUpperBound()].operand() + "; " +
               (step == "1" ? "++" + counter : counter + " += " + step) + ")",
           [&] {
             pipeline(loop, counter + " == " + from);
             block(*loop.getBody());
             assign(loop.getRegionIterArgs(), loop.getYieldedValues());
           });
    current.names.erase(counter);
    for (auto [carried, result] : llvm::zip(loop.getRegionIterArgs(), loop.getResults()))
      if (carried.use_empty())
        ignore(result);
  }

  void emit(scf::WhileOp loop) {
    for (auto [carried, initial] : llvm::zip(loop.getBeforeArguments(), loop.getInits()))
      variable(carried, text(initial));
    for (auto [passed, result] : llvm::zip(loop.getAfterArguments(), loop.getResults()))
      expressions[result] = {variable(passed, "{}")};
    braces("while (true)", [&] {
      pipeline(loop);
      block(*loop.getBeforeBody());
      assign(loop.getAfterArguments(), loop.getConditionOp().getArgs());
      line("if (!" + expressions[loop.getConditionOp().getCondition()].operand() + ") break;");
      block(*loop.getAfterBody());
      assign(loop.getBeforeArguments(), loop.getYieldOp().getOperands());
    });
    ignore(loop.getBeforeArguments());
    ignore(loop.getResults());
  }

  void emit(scf::IfOp branch) {
    for (Value result : branch.getResults())
      variable(result, "{}");
    auto side = [&](Block *body) {
      block(*body);
      assign(branch.getResults(), body->back().getOperands());
    };
    braces("if (" + text(branch.getCondition()) + ")", [&] {
      side(branch.thenBlock());
      if (!branch.elseBlock() ||
          (!branch.getNumResults() && llvm::hasSingleElement(*branch.elseBlock())))
        return;
      current.text += std::string(2 * current.depth - 2, ' ') + "} else {\n";
      side(branch.elseBlock());
    });
    ignore(branch.getResults());
  }

  void emit(UnrollOp lanes) {
    std::string word = variable(lanes, "{}"), lane = fresh("lane");
    expressions[lanes.getBody()->getArgument(0)] = {lane};
    braces("for (int64_t " + lane + " = 0; " + lane + " < " + Twine(lanesOf(lanes.getType())) +
               "; ++" + lane + ")",
           [&] {
             pragma("UNROLL");
             block(*lanes.getBody());
             line(word + "[" + lane + "] = " + text(lanes.getBody()->back().getOperand(0)) + ";");
           });
    current.names.erase(lane);
    ignore(lanes.getResult());
  }

  void emit(DataflowOp region) {
    auto body = [&] {
      pragma("DATAFLOW");
      line("SAR_REGION(" + Twine(numberIn(region, IdAttr)) + ");");
      for (FifoOp fifo : region.getOps<FifoOp>()) {
        // Each call of a free-running design is one cycle, which its items must outlast.
        line((isFreeRunning(region) ? "static " : "") + declaration(fifo.getType(), text(fifo)) +
             "(\"" + text(fifo) + "\");");
        pragma("STREAM variable=" + text(fifo) + " depth=" + Twine(fifo.getDepth()));
      }
      block(*region.getBody());
    };
    region == soleRegion ? body() : outline(region, body);
  }

  void emit(ProcessOp process) {
    outline(process, [&] {
      line("SAR_PROCESS();");
      pipeline(process);
      block(*process.getBody());
    });
  }

  void emit(LeafOp leaf) {
    quote(leaf);
    auto parameters = llvm::map_range(leaf.getParameters(), [](int64_t n) { return to_string(n); });
    line("sar::" + leaf.getName() + "<" + llvm::join(parameters, ", ") + ">(" +
         text(leaf.getInput()) + ", " + text(leaf.getOutput()) +
         (leaf.getTable() ? ", " + leaf.getTable()->str() : "") + ");");
  }

  void emit(BufferOp buffer) {
    MemRefType type = buffer.getType();
    StringRef storage = buffer.getStorage();
    std::string name = text(buffer);
    if (isTable(buffer))
      return;
    if (storage == "banks") {
      line("sar::Banks<" + typeText(type.getElementType()) + ", " + Twine(type.getDimSize(1)) +
           ", " + Twine(type.getDimSize(2)) + "> " + name + "[" + Twine(type.getDimSize(0)) + "];");
      return pragma("ARRAY_PARTITION variable=" + name + " type=complete dim=1");
    }
    // A RAM is static so that C simulation does not have it on the stack.
    bool isBlank = storage == "ram" && !buffer.getInit(),
         isStatic = isBlank || buffer.getPersistent();
    std::string initial = isBlank ? "" : " = " + initialiser(buffer.getInit());
    line((storage == "rom" ? "static const "
          : isStatic       ? "static "
                           : "") +
         declaration(type, name) + initial + ";");
    // Otherwise a static variable has its initial value only at power-up.
    if (buffer.getPersistent())
      pragma("RESET variable=" + name);
    if (storage == "registers" && type.getRank())
      pragma("ARRAY_PARTITION variable=" + name + " type=complete dim=0");
    if (storage == "ram" && type.getRank()) {
      int64_t depth = type.getDimSize(0);
      if (type.getRank() > 1)
        pragma("AGGREGATE variable=" + name);
      pragma("BIND_STORAGE variable=" + name + " type=ram_s2p impl=" +
             (depth <= DeepestLutram                  ? "lutram"
              : depth < uramDepth || buffer.getInit() ? "bram"
                                                      : "uram"));
    }
    if (!reads(buffer->getParentOp(), buffer))
      line("(void)" + name + ";");
  }

  std::string guard(Value condition) { return condition ? "if (" + text(condition) + ") " : ""; }

  void emit(PopOp pop) {
    std::string read = text(pop.getStream()) + ".read()";
    if (pop->use_empty())
      line(guard(pop.getCondition()) + read + ";");
    else if (pop.getCondition())
      line(guard(pop.getCondition()) + variable(pop, "{}") + " = " + read + ";");
    else
      variable(pop, read, "const ");
  }

  void emit(PushOp push) {
    quote(push);
    line(guard(push.getCondition()) + text(push.getStream()) + ".write(" + text(push.getValue()) +
         ");");
  }

  void emit(FillOp fill) {
    line(guard(fill.getCondition()) + "sar::fill(" + text(fill.getBanks()) + ", " +
         text(fill.getAddress()) + ", " + text(fill.getValue()) + ");");
  }

  void store(Value memory, ValueRange indices, Value value) {
    std::string place = text(memory);
    for (Value index : indices)
      place += "[" + text(index) + "]";
    line(place + " = " + text(value) + ";");
  }
  void emit(AssignOp op) {
    quote(op);
    store(op.getBuffer(), op.getIndices(), op.getValue());
  }
  void emit(StoreWordOp op) { store(op.getMemory(), op.getAddress(), op.getValue()); }
  void emit(StopOp) { line("return;"); }

  static bool mayInline(Operation *op) {
    if (!op->hasOneUse() || !isMemoryEffectFree(op) || isa<arith::SelectOp>(op))
      return false;
    Operation *user = *op->user_begin();
    // What a loop carries changes under any expression that waits until the end of a turn.
    return user->getBlock() == op->getBlock() && !isa<scf::YieldOp, scf::ConditionOp>(user);
  }

  void expression(Operation *op) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value v) { return expressions[v]; });
    std::optional<Expression> result = expressionOf(op, operands);
    if (!result) {
      if (!std::exchange(failed, true))
        (void)refuse(op, "`" + op->getName().getStringRef() + "` has no form in hardware",
                     "Compute this value outside the kernel, and pass it in.");
      return;
    }
    Value value = op->getResult(0);
    auto name = dyn_cast<NameLoc>(op->getLoc());
    if (isa<arith::ConstantOp>(op) ||
        (!name && mayInline(op) && result->text.size() <= LongestInlined)) {
      expressions[value] = *result;
      return;
    }
    if (name || isa<FloatType, ComplexType>(value.getType()))
      quote(op);
    variable(value, result->text, "const ", name ? name.getName().getValue() : "");
    ignore(value);
  }

  void block(Block &body) {
    for (Operation &op : body)
      if (!op.hasTrait<OpTrait::IsTerminator>() && !isa<FifoOp>(op))
        TypeSwitch<Operation *>(&op)
            .Case<scf::ForOp, scf::WhileOp, scf::IfOp, UnrollOp, DataflowOp, ProcessOp, LeafOp,
                  BufferOp, PopOp, PushOp, FillOp, AssignOp, StoreWordOp, StopOp>(
                [&](auto statement) { emit(statement); })
            .Default([&](Operation *other) { expression(other); });
  }

  Describer &describer;
  int64_t uramDepth;
  Function current;
  DataflowOp soleRegion;
  DenseMap<Value, Expression> expressions;
  // Ports, FIFOs and buffers, which have the same name in every function.
  llvm::StringSet<> named;
};

struct Emit : impl::EmitBase<Emit> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp top = getOperation();
    OpBuilder b(top);
    top->walk([&](Operation *op) {
      size_t number = numberIn(op, IdAttr);
      if (auto fifo = dyn_cast<FifoOp>(op); fifo && number < depths.size())
        fifo.setDepth(depths[number]);
      if (op->hasAttr(PipelineAttr) && number < intervals.size())
        op->setAttr(IntervalAttr, b.getI64IntegerAttr(intervals[number]));
    });
    if (failed(verify(top)))
      return signalPassFailure();

    Describer describer;
    Emitter emitter(describer, uramDepth);
    emitter.emitTop(top);
    if (emitter.failed)
      return signalPassFailure();
    llvm::json::Object design = describer.describe(top);
    design["source"] = emitter.source;
    design["signature"] = emitter.signature;
    design["limits"] = llvm::json::Object{{"longest_burst", LongestBurst},
                                          {"outstanding_bursts", OutstandingBursts},
                                          {"memory_latency", MemoryLatency},
                                          {"deepest_lutram", DeepestLutram},
                                          {"uram_depth", int64_t(uramDepth)}};
    llvm::outs() << llvm::json::Value(std::move(design)) << '\n';
    llvm::outs().flush();
  }
};

} // namespace
} // namespace sar::hls
