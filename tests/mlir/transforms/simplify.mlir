// RUN: sar-opt %s --sar-simplify | FileCheck %s

// CHECK-LABEL: @fuses_a_chain
// CHECK:       sar.map
// CHECK:       math.exp
// CHECK-NOT:   sar.map
// CHECK:       arith.mulf
// CHECK-NOT:   sar.map
func.func @fuses_a_chain(%x: tensor<64xf32>) -> tensor<64xf32> {
  %e = sar.map : tensor<64xf32> {
  ^bb0(%i: i64):
    %v = sar.load %x[%i] : tensor<64xf32>
    %r = math.exp %v : f32
    sar.yield %r : f32
  }
  %y = sar.map : tensor<64xf32> {
  ^bb0(%i: i64):
    %a = sar.load %e[%i] : tensor<64xf32>
    %b = sar.load %e[%i] : tensor<64xf32>
    %r = arith.mulf %a, %b : f32
    sar.yield %r : f32
  }
  return %y : tensor<64xf32>
}

// CHECK-LABEL: @computes_a_row_once
// CHECK:       %[[ROW:.*]] = sar.map : tensor<64xf32>
// CHECK:       math.exp
// CHECK:       sar.map : tensor<32x64xf32>
// CHECK-NEXT:  ^bb0(%{{.*}}: i64, %[[J:.*]]: i64)
// CHECK-NEXT:  sar.load %[[ROW]][%[[J]]]
func.func @computes_a_row_once(%x: tensor<64xf32>) -> tensor<32x64xf32> {
  %y = sar.map : tensor<32x64xf32> {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %x[%j] : tensor<64xf32>
    %r = math.exp %v : f32
    sar.yield %r : f32
  }
  return %y : tensor<32x64xf32>
}

// CHECK-LABEL: @rotates_in_single_precision
// CHECK-NOT:   complex<f64>
// CHECK:       sar.phasor %{{.*}} : f64 -> complex<f32>
// CHECK:       complex.mul {{.*}} : complex<f32>
// CHECK-NOT:   complex<f64>
func.func @rotates_in_single_precision(%s: complex<f32>, %phase: f64) -> complex<f32> {
  %wide = sar.cast %s : complex<f32> -> complex<f64>
  %turn = sar.phasor %phase : f64 -> complex<f64>
  %product = complex.mul %wide, %turn : complex<f64>
  %narrow = sar.cast %product : complex<f64> -> complex<f32>
  return %narrow : complex<f32>
}

// Fusing the shift into the scatter would make it read what it has overwritten.
// CHECK-LABEL: @keeps_an_overlap_apart
// CHECK:       sar.map
// CHECK:       sar.scatter
func.func @keeps_an_overlap_apart(%x: tensor<64xf32>) -> tensor<64xf32> {
  %one = arith.constant 1 : i64
  %n = arith.constant 63 : i64
  %head = sar.map : tensor<63xf32> {
  ^bb0(%i: i64):
    %v = sar.load %x[%i] : tensor<64xf32>
    sar.yield %v : f32
  }
  %y = sar.scatter unique (%n) into %x : tensor<64xf32> {
  ^bb0(%i: i64):
    %v = sar.load %head[%i] : tensor<63xf32>
    %next = arith.addi %i, %one : i64
    sar.yield %v, %next : f32, i64
  }
  return %y : tensor<64xf32>
}

// CHECK-LABEL: @flattened_again
// CHECK-NEXT:  return %arg0, %arg0
func.func @flattened_again(%i: i64) -> (i64, i64) {
  %c3 = arith.constant 3 : i64
  %c7 = arith.constant 7 : i64
  %c8 = arith.constant 8 : i64
  %row = arith.divsi %i, %c7 : i64
  %column = arith.remsi %i, %c7 : i64
  %start = arith.muli %row, %c7 : i64
  %place = arith.addi %start, %column : i64
  %high = arith.shrsi %i, %c3 : i64
  %low = arith.andi %i, %c7 : i64
  %eights = arith.muli %high, %c8 : i64
  %whole = arith.addi %eights, %low : i64
  return %place, %whole : i64, i64
}

// CHECK-LABEL: @sum_in_place
// CHECK:       %[[SUM:.*]] = arith.addf %arg1, %arg1
// CHECK-NEXT:  sar.store %[[SUM]]
// CHECK-NEXT:  return
func.func @sum_in_place(%x: tensor<4xf32>, %v: f32) -> tensor<4xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %first = sar.store %v into %x[%c0] : tensor<4xf32>
  %other = sar.store %v into %first[%c1] : tensor<4xf32>
  %old = sar.load %other[%c0] : tensor<4xf32>
  %sum = arith.addf %old, %v : f32
  %last = sar.store %sum into %other[%c0] : tensor<4xf32>
  return %last : tensor<4xf32>
}
