// RUN: sar-opt %s --sar-plan-sweeps --sar-join-lines | FileCheck %s

// CHECK-LABEL: @points
// CHECK:       %[[ALL:.*]] = arith.constant 3000
// CHECK:       sar.sweep()
// CHECK:       sar.emit unique(%[[ALL]])
func.func @points(%x: tensor<1000x3xf32>) -> tensor<1000x3xf32> {
  %y = sar.map : tensor<1000x3xf32> {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %x[%i, %j] : tensor<1000x3xf32>
    %r = arith.negf %v : f32
    sar.yield %r : f32
  }
  return %y : tensor<1000x3xf32>
}

// CHECK-LABEL: @broadcast
// CHECK:       sar.sweep(%
func.func @broadcast(%x: tensor<9xf32>) -> tensor<1000x9xf32> {
  %y = sar.map : tensor<1000x9xf32> {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %x[%j] : tensor<9xf32>
    sar.yield %v : f32
  }
  return %y : tensor<1000x9xf32>
}
