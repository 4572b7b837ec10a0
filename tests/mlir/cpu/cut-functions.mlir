// RUN: sar-opt %s --sar-cut-functions=part-ops=2 --split-input-file | FileCheck %s

// CHECK-LABEL: func @short
// CHECK-NOT:   call
func.func @short(%x: f32) {
  %y = arith.addf %x, %x : f32
  return
}

// -----

// A value that crosses a cut goes through memory, and a failed check ends the caller too.
// CHECK-LABEL: func @long
// CHECK:       %[[SLOT:.*]] = llvm.alloca
// CHECK:       call @part0({{.*}}, %[[SLOT]])
// CHECK-NEXT:  %[[OK:.*]] = llvm.load %[[SLOT]]
// CHECK-NEXT:  %[[PASSED:.*]] = call @part1({{.*}}, %[[OK]])
// CHECK-NEXT:  sar.check %[[PASSED]] else 0
// CHECK-LABEL: func private @part0
// CHECK:       arith.constant 2.0
// CHECK:       llvm.store
// CHECK-LABEL: func private @part1
// CHECK:       sar.check %{{.*}} else 7
func.func @long(%x: f32) {
  %two = arith.constant 2.0 : f32
  %y = arith.mulf %x, %two : f32
  %ok = arith.cmpf olt, %x, %y : f32
  sar.check %ok else 7
  return
}
