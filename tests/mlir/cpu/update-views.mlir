// RUN: sar-opt %s --sar-bufferize --canonicalize --sar-update-views | FileCheck %s

// CHECK-LABEL: @marked
// CHECK-NOT:   sar.alloc
// CHECK:       scf.for
// CHECK-NEXT:  sar.assign %{{.*}}%arg0
// CHECK-NOT:   sar.sweep
func.func @marked(%x: tensor<100xf32> {sar.strides = array<i64: 3>}, %v: f32)
    -> (tensor<100xf32> {sar.writes = 0 : i64}) {
  %c0 = arith.constant 0 : i64
  %c7 = arith.constant 7 : i64
  %c100 = arith.constant 100 : i64
  %y = scf.for %i = %c0 to %c100 step %c7 iter_args(%old = %x) -> tensor<100xf32> : i64 {
    %new = sar.store %v into %old[%i] : tensor<100xf32>
    scf.yield %new : tensor<100xf32>
  }
  return %y : tensor<100xf32>
}

// CHECK-LABEL: @read_later
// CHECK:       sar.alloc
func.func @read_later(%x: tensor<100xf32> {sar.strides = array<i64: 3>}, %v: f32, %i: i64)
    -> (tensor<100xf32> {sar.writes = 0 : i64}) {
  %c0 = arith.constant 0 : i64
  %y = sar.store %v into %x[%c0] : tensor<100xf32>
  %old = sar.load %x[%i] : tensor<100xf32>
  %z = sar.store %old into %y[%i] : tensor<100xf32>
  return %z : tensor<100xf32>
}
