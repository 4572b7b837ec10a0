// RUN: sar-opt %s --sar-plan-sweeps --sar-merge-sweeps | FileCheck %s

// CHECK-LABEL: @two_results
// CHECK:       sar.sweep
// CHECK-COUNT-2: sar.emit
// CHECK-NOT:   sar.sweep
func.func @two_results(%x: tensor<9x99xf32>) -> (tensor<9x99xf32>, tensor<9x99xf32>) {
  %y = sar.map : tensor<9x99xf32> {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %x[%i, %j] : tensor<9x99xf32>
    %r = arith.negf %v : f32
    sar.yield %r : f32
  }
  %z = sar.map : tensor<9x99xf32> {
  ^bb0(%i: i64, %j: i64):
    %v = sar.load %x[%i, %j] : tensor<9x99xf32>
    %r = math.absf %v : f32
    sar.yield %r : f32
  }
  return %y, %z : tensor<9x99xf32>, tensor<9x99xf32>
}
