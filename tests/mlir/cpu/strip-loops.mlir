// RUN: sar-opt %s --sar-plan-sweeps --sar-cut-lines --sar-bufferize --canonicalize \
// RUN:   --sar-strip-loops | FileCheck %s

// CHECK-LABEL: @peak_hold
// CHECK:       scf.for
// CHECK:       %[[OWN:.*]] = sar.alloc : memref<512xf32>
// CHECK:       scf.for
// CHECK-NEXT:  sar.sweep() into %[[OWN]]
func.func @peak_hold(%x: tensor<900x1000xf32>, %start: tensor<1000xf32>) -> tensor<1000xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %pulses = arith.constant 900 : i64
  %last = scf.for %i = %c0 to %pulses step %c1 iter_args(%held = %start) -> tensor<1000xf32> : i64 {
    %next = sar.map : tensor<1000xf32> {
    ^bb0(%j: i64):
      %old = sar.load %held[%j] : tensor<1000xf32>
      %new = sar.load %x[%i, %j] : tensor<900x1000xf32>
      %r = arith.maximumf %old, %new : f32
      sar.yield %r : f32
    }
    scf.yield %next : tensor<1000xf32>
  }
  return %last : tensor<1000xf32>
}
