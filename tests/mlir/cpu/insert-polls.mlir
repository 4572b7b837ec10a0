// RUN: sar-opt %s --sar-insert-polls | FileCheck %s

// CHECK-LABEL: func @short_loop
// CHECK-SAME:  sar-brief
// CHECK-NOT:   sar_poll
func.func @short_loop(%x: f32) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = arith.constant 1024 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %y = arith.addf %x, %x : f32
  }
  return
}

// The tight loop is as it was, inside a loop over chunks.
// CHECK-LABEL: func @unknown_length
// CHECK-NOT:   sar-brief
// CHECK:       scf.while
// CHECK:       scf.for
// CHECK-NEXT:  arith.addf
// CHECK-NEXT:  }
// CHECK:       scf.if
// CHECK:       llvm.call @sar_poll
// CHECK:       sar.check
func.func @unknown_length(%x: f32, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %y = arith.addf %x, %x : f32
  }
  return
}
