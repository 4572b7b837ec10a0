// RUN: sar-opt %s --sar-plan-sweeps --sar-merge-sweeps --sar-cut-lines --sar-bufferize \
// RUN:   --canonicalize --sar-strip-loops | FileCheck %s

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

// A line that two states share reads the state too.
// CHECK-LABEL: @peak_and_pulse
// CHECK:       sar.alloc : memref<512xf32>
// CHECK:       sar.alloc : memref<512xi64>
func.func @peak_and_pulse(%x: tensor<900x1000xf32>, %tops: tensor<1000xf32>, %at: tensor<1000xi64>)
    -> tensor<1000xi64> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %pulses = arith.constant 900 : i64
  %last:2 = scf.for %i = %c0 to %pulses step %c1 iter_args(%held = %tops, %place = %at)
      -> (tensor<1000xf32>, tensor<1000xi64>) : i64 {
    %rises = sar.map : tensor<1000xi1> {
    ^bb0(%j: i64):
      %old = sar.load %held[%j] : tensor<1000xf32>
      %new = sar.load %x[%i, %j] : tensor<900x1000xf32>
      %r = arith.cmpf ogt, %new, %old : f32
      sar.yield %r : i1
    }
    %top = sar.map : tensor<1000xf32> {
    ^bb0(%j: i64):
      %c = sar.load %rises[%j] : tensor<1000xi1>
      %old = sar.load %held[%j] : tensor<1000xf32>
      %new = sar.load %x[%i, %j] : tensor<900x1000xf32>
      %r = arith.select %c, %new, %old : f32
      sar.yield %r : f32
    }
    %pulse = sar.map : tensor<1000xi64> {
    ^bb0(%j: i64):
      %c = sar.load %rises[%j] : tensor<1000xi1>
      %old = sar.load %place[%j] : tensor<1000xi64>
      %r = arith.select %c, %i, %old : i64
      sar.yield %r : i64
    }
    scf.yield %top, %pulse : tensor<1000xf32>, tensor<1000xi64>
  }
  return %last#1 : tensor<1000xi64>
}
