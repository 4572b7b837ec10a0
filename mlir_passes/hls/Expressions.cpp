// An integer of any width is held sign-extended in the next of C++'s own types, and i1 in a bool.
#include "hls/Expressions.h"

#include "support/Analysis.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include <charconv>

namespace sar::hls {

using std::to_string;

std::string typeText(Type type) {
  if (auto stream = dyn_cast<StreamType>(type))
    return "hls::stream<" + typeText(stream.getItem()) + ">";
  if (auto word = dyn_cast<TensorType>(type))
    return "sar::Word<" + typeText(word.getElementType()) + ", " + to_string(lanesOf(word)) + ">";
  if (auto complex = dyn_cast<ComplexType>(type))
    return "sar::c" + typeText(complex.getElementType());
  if (isa<FloatType>(type))
    return type.isF32() ? "float" : "double";
  unsigned width = type.getIntOrFloatBitWidth();
  return width == 1 ? "bool" : "int" + to_string(llvm::PowerOf2Ceil(std::max(width, 8u))) + "_t";
}

std::string declaration(Type type, StringRef name, bool byReference) {
  std::string extents;
  if (auto memory = dyn_cast<MemRefType>(type)) {
    bool ofWords = memory.getRank() > 1;
    for (int64_t size : memory.getShape().drop_back(ofWords))
      extents += "[" + to_string(std::max<int64_t>(size, 1)) + "]";
    type = ofWords ? wordOf(memory) : memory.getElementType();
  }
  return typeText(type) + (byReference && extents.empty() ? " &" : " ") + name.str() + extents;
}

Expression literal(Attribute value) {
  if (auto integer = dyn_cast<IntegerAttr>(value)) {
    int64_t number = integer.getValue().getSExtValue();
    if (integer.getType().isInteger(1))
      return {number ? "true" : "false"};
    return number == INT64_MIN ? Expression{"INT64_MIN"}
                               : Expression{to_string(number), number >= 0};
  }
  auto real = cast<FloatAttr>(value);
  double number = real.getValueAsDouble();
  if (!std::isfinite(number))
    return {typeText(real.getType()) + "(" + (std::signbit(number) ? "-" : "") +
            (std::isnan(number) ? "NAN" : "INFINITY") + ")"};
  char digits[32];
  bool single = real.getType().isF32();
  std::string text(digits, single ? std::to_chars(digits, std::end(digits), float(number)).ptr
                                  : std::to_chars(digits, std::end(digits), number).ptr);
  if (text.find_first_of(".e") == text.npos)
    text += ".0";
  return {single ? text + "f" : text, !std::signbit(number)};
}

namespace {

Expression infix(const Expression &a, StringRef sign, const Expression &b) {
  return {a.operand() + " " + sign.str() + " " + b.operand(), false};
}

Expression call(const std::string &function, ArrayRef<Expression> arguments,
                StringRef brackets = "()") {
  auto texts = llvm::map_range(arguments, [](const Expression &each) { return each.text; });
  return {function + brackets[0] + llvm::join(texts, ", ") + brackets[1]};
}

class Writer {
public:
  Writer(Operation *op, ArrayRef<Expression> operands)
      : op(op), x(operands), type(op->getResult(0).getType()), name(op->getName().stripDialect()) {}

  std::optional<Expression> write() const {
    if (isa<math::MathDialect>(op->getDialect()))
      return mathematical();
    return TypeSwitch<Operation *, std::optional<Expression>>(op)
        .Case([&](arith::ConstantOp constant) { return literal(constant.getValue()); })
        .Case([&](arith::SelectOp) {
          return Expression{x[0].operand() + " ? " + x[1].operand() + " : " + x[2].operand(),
                            false};
        })
        .Case([&](arith::CmpIOp compare) { return comparison(compare); })
        .Case([&](arith::CmpFOp compare) { return comparison(compare); })
        .Case([&](complex::CreateOp) { return call(typeText(type), x, "{}"); })
        .Case<complex::ReOp, complex::ImOp>(
            [&](auto) { return Expression{x[0].operand() + "." + name.str()}; })
        .Case([&](PackOp) { return packed(); })
        .Case<LoadOp, LoadWordOp>([&](auto) {
          std::string text = x[0].operand();
          for (const Expression &index : x.drop_front())
            text += "[" + index.text + "]";
          return Expression{text};
        })
        .Case([&](GatherOp) { return call(x[0].text + "[" + x[1].text + "].gather", x[2]); })
        .Case([&](IsEmptyOp) { return call(x[0].text + ".empty", {}); })
        .Default([&](Operation *) -> std::optional<Expression> {
          if (!isa<arith::ArithDialect>(op->getDialect()))
            return std::nullopt;
          return isa<FloatType>(type) ? real() : integer();
        });
  }

private:
  unsigned widthOf(unsigned operand) const {
    return op->getOperand(operand).getType().getIntOrFloatBitWidth();
  }
  Expression asSigned(unsigned k) const { return widthOf(k) == 1 ? call("-int", x[k]) : x[k]; }
  Expression asUnsigned(unsigned k) const {
    return call(widthOf(k) == 64 ? "uint64_t" : "sar::bits<" + to_string(widthOf(k)) + ">", x[k]);
  }
  Expression wrapped(const Expression &bits) const {
    return call("sar::wrap<" + to_string(type.getIntOrFloatBitWidth()) + ">", bits);
  }

  Expression packed() const {
    if (x.empty())
      return {typeText(type) + "{}"};
    if (isTensor(op->getOperand(0)))
      return call("sar::joined", x);
    return call(typeText(type), call("", x, "{}"), "{}");
  }

  Expression comparison(arith::CmpIOp compare) const {
    StringRef predicate = arith::stringifyCmpIPredicate(compare.getPredicate());
    if (predicate.size() == 2)
      return infix(x[0], relation(predicate), x[1]);
    if (predicate[0] == 's')
      return infix(asSigned(0), relation(predicate), asSigned(1));
    return infix(asUnsigned(0), relation(predicate), asUnsigned(1));
  }

  Expression comparison(arith::CmpFOp compare) const {
    StringRef predicate = arith::stringifyCmpFPredicate(compare.getPredicate());
    if (predicate == "true" || predicate == "false")
      return {predicate.str()};
    if (predicate == "uno")
      return call("std::isunordered", x);
    if (predicate == "one")
      return call("std::islessgreater", x);
    if (predicate == "une" || (predicate[0] == 'o' && predicate != "ord"))
      return infix(x[0], relation(predicate), x[1]);
    auto opposite = arith::stringifyCmpFPredicate(invert(compare.getPredicate()));
    Expression inverse = predicate == "ord"   ? call("std::isunordered", x)
                         : predicate == "ueq" ? call("std::islessgreater", x)
                                              : infix(x[0], relation(opposite), x[1]);
    return {"!" + inverse.operand(), false};
  }

  static arith::CmpFPredicate invert(arith::CmpFPredicate predicate) {
    using enum arith::CmpFPredicate;
    return predicate == UGT ? OLE : predicate == UGE ? OLT : predicate == ULT ? OGE : OGT;
  }

  static StringRef relation(StringRef predicate) {
    return StringSwitch<StringRef>(predicate.take_back(2))
        .Case("eq", "==")
        .Case("ne", "!=")
        .Case("lt", "<")
        .Case("le", "<=")
        .Case("gt", ">")
        .Default(">=");
  }

  StringRef sign() const {
    return StringSwitch<StringRef>(name.take_front(3))
        .Case("add", "+")
        .Case("sub", "-")
        .Case("mul", "*")
        .Case("div", "/")
        .Default("");
  }

  std::optional<Expression> real() const {
    if (!sign().empty())
      return infix(x[0], sign(), x[1]);
    if (name == "negf")
      return Expression{"-" + x[0].operand(), false};
    if (name == "extf" || name == "truncf" || name == "sitofp" || name == "uitofp")
      return call(typeText(type), name == "uitofp" ? asUnsigned(0) : asSigned(0));
    if (name == "bitcast")
      return call("sar::from_bits<" + typeText(type) + ">", x);
    StringRef function = StringSwitch<StringRef>(name)
                             .Case("remf", "std::fmod")
                             .Case("maximumf", "sar::maximum")
                             .Case("minimumf", "sar::minimum")
                             .Case("maxnumf", "std::fmax")
                             .Case("minnumf", "std::fmin")
                             .Default("");
    return function.empty() ? std::nullopt : std::optional(call(function.str(), x));
  }

  std::optional<Expression> bitwise() const {
    StringRef sign = name == "andi" ? "&" : name == "ori" ? "|" : "^";
    if (!type.isInteger(1))
      return type.isInteger(64) ? infix(x[0], sign, x[1])
                                : call(typeText(type), infix(x[0], sign, x[1]));
    if (name == "xori" && x[1].text == "true")
      return Expression{"!" + x[0].operand(), false};
    return infix(x[0], name == "xori" ? "!=" : name == "andi" ? "&&" : "||", x[1]);
  }

  // C++'s own operator, where that is defined for all that the operands can be.
  std::optional<Expression> plain() const {
    if (x.size() != 2 || type.isInteger(1))
      return std::nullopt;
    int64_t constant = getConstantIntValue(op->getOperand(1)).value_or(0);
    if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) &&
        cast<arith::ArithIntegerOverflowFlagsInterface>(op).hasNoSignedWrap())
      return name == "addi" && x[1].text[0] == '-' && constant
                 ? infix(x[0], "-", {x[1].text.substr(1)})
                 : infix(x[0], sign(), x[1]);
    if (constant > 0 && (name == "divsi" || name == "remsi"))
      return infix(x[0], name == "divsi" ? "/" : "%", x[1]);
    if (constant > 0 && constant < widthOf(0) && name == "shrsi")
      return infix(x[0], ">>", x[1]);
    return std::nullopt;
  }

  std::optional<Expression> integer() const {
    if (name == "andi" || name == "ori" || name == "xori")
      return bitwise();
    if (std::optional<Expression> result = plain())
      return type.isInteger(64) ? *result : call(typeText(type), *result);
    if (name == "addi" || name == "subi" || name == "muli") {
      Expression result = call("sar::wrapping_" + name.drop_back().str(), x);
      return type.isInteger(64) ? result : wrapped(result);
    }
    if (name == "extsi" || name == "extui")
      return call(typeText(type), name == "extui" ? asUnsigned(0) : asSigned(0));
    if (name == "trunci")
      return wrapped(x[0]);
    if (name == "bitcast" || name == "fptosi" || name == "fptoui")
      return wrapped(call(name == "bitcast"  ? "sar::to_bits"
                          : name == "fptosi" ? "sar::whole"
                                             : "sar::whole_unsigned",
                          x));
    StringRef function = StringSwitch<StringRef>(name.drop_back(2))
                             .Case("sh", "shift_left")
                             .Case("shr", "shift_right")
                             .Case("div", "quotient")
                             .Case("rem", "remainder")
                             .Case("floordiv", "floor_quotient")
                             .Case("ceildiv", "ceil_quotient")
                             .Case("min", "minimum")
                             .Case("max", "maximum")
                             .Default("");
    if (function.empty())
      return std::nullopt;
    if (name.ends_with("si")) {
      Expression result = call("sar::" + function.str() + "<int64_t>", {asSigned(0), asSigned(1)});
      return type.isInteger(64) ? result : wrapped(result);
    }
    return wrapped(call("sar::" + function.str() + "<uint64_t>", {asUnsigned(0), asUnsigned(1)}));
  }

  std::optional<Expression> mathematical() const {
    static constexpr StringLiteral Same[] = {
        "acos",  "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt",  "ceil", "copysign",
        "cos",   "cosh",  "erf",  "erfc",  "exp",  "exp2",  "expm1", "floor", "fma",  "log",
        "log10", "log1p", "log2", "round", "sin",  "sinh",  "sqrt",  "tan",   "tanh", "trunc"};
    StringRef function = StringSwitch<StringRef>(name)
                             .Case("absf", "fabs")
                             .Case("powf", "pow")
                             .Case("roundeven", "rint")
                             .Default(llvm::is_contained(Same, name) ? name : "");
    return function.empty() ? std::nullopt : std::optional(call("std::" + function.str(), x));
  }

  Operation *op;
  ArrayRef<Expression> x;
  Type type;
  StringRef name;
};

} // namespace

std::optional<Expression> expressionOf(Operation *op, ArrayRef<Expression> operands) {
  return op->getNumResults() == 1 ? Writer(op, operands).write() : std::nullopt;
}

} // namespace sar::hls
