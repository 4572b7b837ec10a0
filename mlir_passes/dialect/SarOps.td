// The `sar` dialect. docs/ir.md is its manual.

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Sar_Dialect : Dialect {
  let name = "sar";
  let cppNamespace = "::sar";
  let summary = "Array programs as functions of indices, and the sweeps that run them";
  let hasConstantMaterializer = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
}

class Sar_Op<string mnemonic, list<Trait> traits = []> : Op<Sar_Dialect, mnemonic, traits>;

def Sar_Complex : Type<CPred<"::llvm::isa<::mlir::ComplexType>($_self)">, "complex number",
                       "::mlir::ComplexType">;
def Sar_Element : AnyTypeOf<[AnySignlessInteger, F32, F64, Sar_Complex]>;
def Sar_Tensor : RankedTensorOf<[Sar_Element]>;
def Sar_Array : AnyTypeOf<[Sar_Tensor, AnyMemRef], "tensor or buffer", "::mlir::ShapedType">;

class ElementOf<string array, string element>
    : TypesMatchWith<element # " is an element of " # array, array, element,
                     "::llvm::cast<::mlir::ShapedType>($_self).getElementType()">;

// An op whose region is run once for each index.
class Sar_IndexedOp<string mnemonic, list<Trait> traits = []>
    : Sar_Op<mnemonic, traits # [SingleBlock, RecursiveMemoryEffects]> {
  let regions = (region SizedRegion<1>:$region);
  let hasRegionVerifier = 1;
}

// An op that needs a whole line along `axis` at once.
class Sar_LineOp<string mnemonic, Type tensor, dag attributes, list<Trait> traits = []>
    : Sar_Op<mnemonic, traits # [NoMemoryEffect]> {
  let arguments = !con((ins tensor:$input, I64Attr:$axis), attributes);
  let results = (outs tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def KeepsType : AllTypesMatch<["input", "result"]>;

//===--- Arrays ---------------------------------------------------------------------------------===//

def MapOp : Sar_IndexedOp<"map"> {
  let summary = "A tensor, from the element at each index";
  let arguments = (ins Variadic<I64>:$dynamicSizes);
  let results = (outs Sar_Tensor:$result);
  let assemblyFormat = "(`(` $dynamicSizes^ `)`)? attr-dict `:` type($result) $region";
}

def ScatterOp : Sar_IndexedOp<"scatter", [AllTypesMatch<["dest", "result"]>]> {
  let summary = "A new version of a tensor: each index yields a value and the place it goes";
  let arguments = (ins Sar_Tensor:$dest, Variadic<I64>:$extents, UnitAttr:$unique);
  let results = (outs Sar_Tensor:$result);
  let assemblyFormat =
      "(`unique` $unique^)? `(` $extents `)` `into` $dest attr-dict `:` type($dest) $region";
}

def FftOp : Sar_LineOp<"fft", RankedTensorOf<[Sar_Complex]>, (ins I64Attr:$sign), [KeepsType]> {
  let summary = "The unnormalised DFT, with the kernel exp(sign 2 pi i jk / n)";
}

def ReduceOp : Sar_LineOp<"reduce", Sar_Tensor, (ins StrAttr:$kind)> {
  let summary = "Removes an axis by combining along it";
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def ScanOp : Sar_LineOp<"scan", Sar_Tensor, (ins StrAttr:$kind), [KeepsType]> {
  let summary = "The inclusive running combination";
}

// A window is a first and a last place. A target may then order only those, with no greater key
// before them and no lesser one after.
class Sar_SortOp<string mnemonic, list<Type> keys>
    : Sar_LineOp<mnemonic, RankedTensorOf<keys>, (ins Variadic<I64>:$window), [KeepsType]> {
  let assemblyFormat = "$input (`window` `(` $window^ `)`)? attr-dict `:` type($input)";
}

def SortOp : Sar_SortOp<"sort", [I16, I32, I64]> {
  let summary = "The keys in rising order";
}

def ArgsortOp : Sar_SortOp<"argsort", [I64]> {
  let summary = "The stable order that sorts the keys";
}

def LoadOp : Sar_Op<"load", [ElementOf<"source", "result">,
                             DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "One element. Indices are not checked";
  let arguments = (ins Sar_Array:$source, Variadic<I64>:$indices);
  let results = (outs Sar_Element:$result);
  let assemblyFormat = "$source `[` $indices `]` attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def StoreOp : Sar_Op<"store", [NoMemoryEffect, ElementOf<"dest", "value">,
                               AllTypesMatch<["dest", "result"]>]> {
  let summary = "A new version of a tensor, with one element replaced";
  let arguments = (ins Sar_Tensor:$dest, Sar_Element:$value, Variadic<I64>:$indices);
  let results = (outs Sar_Tensor:$result);
  let assemblyFormat = "$value `into` $dest `[` $indices `]` attr-dict `:` type($dest)";
  let hasVerifier = 1;
}

def DimOp : Sar_Op<"dim", [NoMemoryEffect]> {
  let summary = "The size of an axis";
  let arguments = (ins Sar_Array:$source, I64Attr:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$source `,` $axis attr-dict `:` type($source)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def EmptyOp : Sar_Op<"empty", [NoMemoryEffect]> {
  let summary = "A tensor whose elements are all still to be written";
  let arguments = (ins Variadic<I64>:$dynamicSizes);
  let results = (outs Sar_Tensor:$result);
  let assemblyFormat = "(`(` $dynamicSizes^ `)`)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def YieldOp : Sar_Op<"yield", [Pure, Terminator,
                               ParentOneOf<["MapOp", "ScatterOp", "SweepOp", "EmitOp", "LanesOp"]>]> {
  let summary = "Ends a region";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

//===--- Sweeps ---------------------------------------------------------------------------------===//

def SweepOp : Sar_IndexedOp<"sweep", [AttrSizedOperandSegments]> {
  let summary = "Runs its region for every line";
  let description = [{
    The region has an index for each of `extents`, which together pick a line. It holds array ops
    of rank 1 (the line) and 0 (a value for each line), which load from one another and from any
    array outside. `sar.emit` writes to `dests`. If those are tensors, the results are their new
    versions. `triangle` names two indices: a line where the first is the greater may be left out.
    So may any line, once another has emitted the boolean `stops_at`.
  }];
  let arguments = (ins Variadic<I64>:$extents, Variadic<Sar_Array>:$dests,
                       OptionalAttr<DenseI64ArrayAttr>:$triangle, OptionalAttr<BoolAttr>:$stops_at);
  let results = (outs Variadic<Sar_Tensor>:$results);
  let assemblyFormat = [{
    `(` $extents `)` (`into` $dests^ `:` type($dests))? (`->` type($results)^)?
    $region attr-dict
  }];
}

def EmitOp : Sar_IndexedOp<"emit", [HasParent<"SweepOp">, MemoryEffects<[MemWrite]>]> {
  let summary = "A line's part of a scatter into a destination of its sweep";
  let arguments = (ins Optional<I64>:$length, I64Attr:$dest, UnitAttr:$unique);
  let assemblyFormat = "(`unique` $unique^)? `(` ($length^)? `)` `into` $dest $region attr-dict";
}

def ButterfliesOp : Sar_Op<"butterflies", [HasParent<"SweepOp">, MemoryEffects<[MemWrite]>]> {
  let summary = "A DFT down each band of `radix` rows, `apart` from one another, in place";
  let description = [{
    The lines of the sweep are rows, and run a band at a time. Before them this transforms their
    band of `plane`, which nothing else may read. Or after them, it transforms that of a destination.
  }];
  let arguments = (ins Optional<Sar_Array>:$plane, OptionalAttr<I64Attr>:$dest, I64Attr:$radix,
                       I64Attr:$apart, I64Attr:$sign);
  let assemblyFormat = "(`of` $plane^ `:` type($plane))? (`into` $dest^)? attr-dict";
}

//===--- Scalars --------------------------------------------------------------------------------===//

def PhasorOp : Sar_Op<"phasor", [Pure]> {
  let summary = "exp(i phase). The phase is reduced before it is narrowed to the result's precision";
  let arguments = (ins AnyTypeOf<[F32, F64]>:$phase, UnitAttr:$in_half_turns);
  let results = (outs Sar_Complex:$result);
  let assemblyFormat = "$phase attr-dict `:` type($phase) `->` type($result)";
}

def ScaleOp : Sar_Op<"scale", [Pure, AllTypesMatch<["value", "result"]>,
    TypesMatchWith<"the factor has the precision of the value", "value", "factor",
                   "::llvm::cast<::mlir::ComplexType>($_self).getElementType()">]> {
  let summary = "A complex number times a real one";
  let description = [{
    If it `promotes` the factor to complex, as NumPy does, a part that is zero has the sign that the
    whole product would give it. That picks the side of a branch cut.
  }];
  let arguments = (ins Sar_Complex:$value, AnyFloat:$factor, UnitAttr:$promotes);
  let results = (outs Sar_Complex:$result);
  let assemblyFormat = "$value `,` $factor attr-dict `:` type($value)";
}

def CastOp : Sar_Op<"cast", [Pure]> {
  let summary = "A complex number in another precision";
  let arguments = (ins Sar_Complex:$value);
  let results = (outs Sar_Complex:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `->` type($result)";
  let hasFolder = 1;
}

def CheckOp : Sar_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless `ok`. Id 0 keeps a failure that is already recorded";
  let arguments = (ins I1:$ok, Variadic<I64>:$details, I64Attr:$id);
  let assemblyFormat = "$ok `else` $id (`(` $details^ `)`)? attr-dict";
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def CallbackOp : Sar_Op<"callback", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Hands values to the caller";
  let arguments = (ins Variadic<AnyTypeOf<[I64, F64, Sar_Array]>>:$values, I64Attr:$id);
  let assemblyFormat = "$id (`(` $values^ `:` type($values) `)`)? attr-dict";
}

//===--- Memory and SIMD, for the CPU -----------------------------------------------------------===//

def AllocOp : Sar_Op<"alloc"> {
  let summary = "A row-major buffer";
  let arguments = (ins Variadic<I64>:$dynamicSizes);
  let results = (outs Res<AnyMemRef, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`(` $dynamicSizes^ `)`)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def AssignOp : Sar_Op<"assign", [ElementOf<"buffer", "value">]> {
  let summary = "A store into a buffer";
  let arguments = (ins Arg<AnyMemRef, "", [MemWrite]>:$buffer, Sar_Element:$value,
                       Variadic<I64>:$indices);
  let assemblyFormat = "$value `to` $buffer `[` $indices `]` attr-dict `:` type($buffer)";
}

def FreeOp : Sar_Op<"free"> {
  let summary = "Frees a buffer, unless it is the caller's";
  let arguments = (ins Arg<AnyMemRef, "", [MemFree]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def AddressOp : Sar_Op<"address", [Pure]> {
  let summary = "A pointer to the first element of a buffer";
  let arguments = (ins AnyMemRef:$buffer);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer) `->` type($result)";
}

def ReadOp : Sar_Op<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "The element `offset` elements after `base`. The one `ahead` further is needed soon";
  let arguments = (ins AnyType:$base, I64:$offset, Optional<I64>:$ahead);
  let results = (outs Sar_Element:$result);
  let assemblyFormat =
      "$base `[` $offset `]` (`ahead` $ahead^)? attr-dict `:` type($base) `->` type($result)";
}

def WriteOp : Sar_Op<"write", [MemoryEffects<[MemWrite]>]> {
  let summary = "The reverse of a read. A `streaming` write need not pass through the caches";
  let arguments = (ins Sar_Element:$value, AnyType:$base, I64:$offset, Optional<I64>:$ahead,
                       UnitAttr:$streaming);
  let assemblyFormat = [{
    (`streaming` $streaming^)? $value `to` $base `[` $offset `]` (`ahead` $ahead^)? attr-dict
    `:` type($value) `,` type($base)
  }];
}

def LanesOp : Sar_IndexedOp<"lanes"> {
  let summary = "Runs scalar code in `width` SIMD lanes at once, or in the first `active` of them";
  let description = [{
    The region's argument is the number of the lane. Each result is a vector of what the lanes yield.
  }];
  let arguments = (ins I64Attr:$width, Optional<I64>:$active);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$width (`active` $active^)? (`->` type($results)^)? $region attr-dict";
}
