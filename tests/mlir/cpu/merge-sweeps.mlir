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

// A look-up has to wait until all of its indices have been checked.
// CHECK-LABEL: @checked_indices
// CHECK:       sar.check
// CHECK:       sar.sweep
func.func @checked_indices(%k: tensor<99xi64>, %table: tensor<8xf32>) -> tensor<99xf32> {
  %size = arith.constant 8 : i64
  %checks = sar.map : tensor<99xi1> {
  ^bb0(%i: i64):
    %v = sar.load %k[%i] : tensor<99xi64>
    %ok = arith.cmpi ult, %v, %size : i64
    sar.check %ok else 1 {sar.raises = "OverflowError"}
    sar.yield %ok : i1
  }
  %y = sar.map : tensor<99xf32> {
  ^bb0(%i: i64):
    %v = sar.load %k[%i] : tensor<99xi64>
    %r = sar.load %table[%v] : tensor<8xf32>
    sar.yield %r : f32
  }
  return %y : tensor<99xf32>
}
