// RUN: sar-opt %s --sar-order-feedback | FileCheck %s

// CHECK-LABEL: @two_poles
// CHECK:       %[[NEW:.*]] = arith.mulf
// CHECK:       %[[OLD:.*]] = arith.mulf
// CHECK:       %[[PART:.*]] = arith.subf %arg0, %[[OLD]]
// CHECK:       arith.addf %[[PART]], %[[NEW]]
func.func @two_poles(%x: f64, %a: f64, %count: i64) -> f64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %y:2 = scf.for %n = %c0 to %count step %c1 iter_args(%y1 = %x, %y2 = %x) -> (f64, f64) : i64 {
    %new = arith.mulf %a, %y1 : f64
    %old = arith.mulf %a, %y2 : f64
    %part = arith.addf %x, %new : f64
    %total = arith.subf %part, %old : f64
    scf.yield %total, %y1 : f64, f64
  }
  return %y#0 : f64
}
